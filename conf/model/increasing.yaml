# Six models: speciation rises
_target_: simstudy.BirthDeath
speciation:
  _target_: simstudy.models.Exponential
  initial: 0.05
  growth: 0.028
extinction: 0.05
age: 50
tips: null
start: crown
sampling: 1.0
mass_extinctions: []
min_tips: null
max_tips: null
complete: false
