defaults:
  - _self_
  - parallel: local
  - experiment: spectra

# The module that runs the study. Every key not listed in this file is passed to its `measure`.
study: simstudy.study.custom
seed: 1
# The output folder. By default it is under outputs/, named after the config.
output: null
# Worker processes. By default, as many as help.
jobs: null
# preset=quick applies the experiment's `quick` block: a small run to try things out.
preset: null
quick: {}
