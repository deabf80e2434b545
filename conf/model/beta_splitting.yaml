# Aldous' beta-splitting shapes, with Yule waiting times
_target_: simstudy.models.BetaSplitting
beta: -1.0
tips: 100
speciation: 1.0
