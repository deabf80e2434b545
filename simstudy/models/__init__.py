"""Processes that generate trees, and `simulate`, which draws from them."""

from simstudy.models.base import Model, ModelLike, as_model
from simstudy.models.birth_death import BirthDeath, Yule
from simstudy.models.bounds import Bounded, with_tip_bounds
from simstudy.models.rates import Exponential, Linear, MassExtinction, Piecewise
from simstudy.models.simulation import simulate

__all__ = [
    "BirthDeath",
    "Bounded",
    "Exponential",
    "Linear",
    "MassExtinction",
    "Model",
    "ModelLike",
    "Piecewise",
    "Yule",
    "as_model",
    "simulate",
    "with_tip_bounds",
]
