# Birth-death trees that keep their extinct tips
_target_: simstudy.BirthDeath
speciation: 0.2
extinction: 0.05
age: 20
tips: null
start: crown
sampling: 1.0
mass_extinctions: []
min_tips: null
max_tips: null
complete: true
