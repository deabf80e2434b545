# @package _global_
# Statistics and spectral profiles of your own trees (trees=FILE), or of a model's.
defaults:
  - /model: null

study: simstudy.experiments.describe
# A file, a pattern such as data/*.nwk, or a list of either.
trees: null
# The length for branches that have none, in trees where others do.
missing_length: null
# How many trees to draw, if a model is chosen in place of files.
replicates: 100
# Names or families. null is every statistic.
statistics: null
normalize: false
profiles: true
# The smoothing of each profile. null is 0.1, and for the normalised spectrum data-driven.
bandwidth: null
normalized_bandwidth: null

quick:
  replicates: 10
