# @package _global_
# Spectral summaries of simulated trees against their size, length, gamma and Colless index.
defaults:
  - /model: birth_death

study: simstudy.experiments.spectra
replicates: 530
min_tips: 20

quick:
  replicates: 30
