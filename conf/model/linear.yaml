# Speciation that changes along a straight line
_target_: simstudy.BirthDeath
speciation:
  _target_: simstudy.models.Linear
  initial: 0.2
  slope: -0.003
extinction: 0.05
age: 50
tips: null
start: crown
sampling: 1.0
mass_extinctions: []
min_tips: null
max_tips: null
complete: false
