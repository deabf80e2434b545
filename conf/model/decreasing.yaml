# Six models: speciation falls, and stays above extinction
_target_: simstudy.BirthDeath
speciation:
  _target_: simstudy.models.Exponential
  initial: 0.2
  growth: -0.02
extinction: 0.05
age: 50
tips: null
start: crown
sampling: 1.0
mass_extinctions: []
min_tips: null
max_tips: null
complete: false
