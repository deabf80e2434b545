# Six models: constant speciation
_target_: simstudy.BirthDeath
speciation: 0.13
extinction: 0.05
age: 50
tips: null
start: crown
sampling: 1.0
mass_extinctions: []
min_tips: null
max_tips: null
complete: false
