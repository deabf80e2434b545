"""Random streams that follow from the study seed, the parameters and the replicate number alone."""

from typing import Any

import numpy as np

from simstudy.core.description import describe, parameter_digest
from simstudy.core.errors import check_integer


def stream_key(seed: int, *parameters: Any) -> int:
    """A 128-bit key for the streams of one condition, such as a model with its parameters."""
    described = describe(parameters, defaults=False)
    return int(parameter_digest([check_integer("seed", seed), *described])[:32], 16)


def generator(key: int, replicate: int = 0) -> np.random.Generator:
    """The numpy generator of one replicate."""
    return np.random.default_rng([key, replicate])
