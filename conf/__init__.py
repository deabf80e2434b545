"""Hydra configs: the studies, the models and the ways to run in parallel."""
