# A Yule tree with grafted clades of one of the six models
_target_: simstudy.models.Grafted
shifts: 3
kind: pattern
base:
  _target_: simstudy.Yule
  speciation: 0.15
  age: null
  tips: 100
  start: crown
  sampling: 1.0
  min_tips: null
  max_tips: null
rates: [0.05, 0.5]
max_clade_tips: 200
