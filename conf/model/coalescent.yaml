# Kingman's coalescent in a population of constant size
_target_: simstudy.models.Coalescent
tips: 100
population_size: 1.0
