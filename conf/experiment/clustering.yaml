# @package _global_
# Whether trees of six models cluster by their model, under each distance and clustering method.
defaults:
  - /model@models.constant: constant
  - /model@models.decreasing: decreasing
  - /model@models.decreasing_below: decreasing_below
  - /model@models.increasing: increasing
  - /model@models.ancient_extinction: ancient_extinction
  - /model@models.recent_extinction: recent_extinction

study: simstudy.experiments.clustering
# Sets of trees.
replicates: 5
trees_per_model: 100
# The published design discards smaller trees.
min_tips: 20
# The second design conditions every tree on this size. null leaves that design out.
tips: 100
# A distance's name, the arguments of `distances`, or the _target_ of your own function of two
# trees. null leaves one out. The first two also get heatmaps.
methods:
  spectral: spectral
  normalized_spectral: normalized_spectral
  size_free: size_free
  spectral_components: spectral_components
  normalized_components: normalized_components
  traditional_components: traditional_components
  wasserstein: wasserstein
  nltt: nltt
  tips: tips
clusterings: [medoids, hierarchical, mixture]
max_k: 10
# For the support on the dendrograms.
bootstraps: 100

quick:
  replicates: 2
  trees_per_model: 5
  tips: null
  clusterings: [medoids, hierarchical]
  max_k: 6
  bootstraps: 5
