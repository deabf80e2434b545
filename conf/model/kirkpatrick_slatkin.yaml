# Daughters inherit unequal shares of the speciation rate
_target_: simstudy.KirkpatrickSlatkin
bias: 0.3
tips: 100
speciation: 1.0
