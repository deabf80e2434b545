# @package _global_
# How well the eigengap, MEDUSA and BAMM recover shifts that were grafted into trees.
defaults:
  - /model@models.rate: rate_shifts
  - /model@models.pattern: pattern_shifts

study: simstudy.experiments.recovery
replicates: 200
# Each tree gets from 0 to this many grafts, in place of its model's `shifts`.
max_shifts: 10
# The arguments of detect_shifts, or the _target_ of your own function. null leaves a method out.
methods:
  eigengap:
    method: eigengap
    random_trees: 100
  raw_eigengap:
    method: eigengap
    test: false
  medusa:
    method: medusa
    model: yule
  bamm:
    method: bamm
    time_varying: true
    generations: 200000

quick:
  replicates: 6
  max_shifts: 3
  methods.eigengap.random_trees: 10
  methods.bamm.generations: 2000
