# Six models: a mass extinction 5 units before the present
_target_: simstudy.BirthDeath
speciation: 0.15
extinction: 0.05
age: 50
tips: null
start: crown
sampling: 1.0
mass_extinctions:
  - _target_: simstudy.MassExtinction
    time: 45
    survival: 0.1
min_tips: null
max_tips: null
complete: false
