# Every labelled shape equally likely, with Yule waiting times
_target_: simstudy.models.BetaSplitting
beta: -1.5
tips: 100
speciation: 1.0
