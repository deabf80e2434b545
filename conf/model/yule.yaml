# Pure birth, conditioned on tips, age or both
_target_: simstudy.Yule
speciation: 0.15
age: null
tips: 100
start: crown
sampling: 1.0
min_tips: null
max_tips: null
