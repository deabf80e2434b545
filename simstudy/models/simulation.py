"""Draw many trees from a model."""

import math
from collections.abc import Sequence

import numpy as np

from simstudy.core import limits
from simstudy.core.errors import InputError, check_integer
from simstudy.core.progress import progress
from simstudy.core.seeds import stream_key
from simstudy.models.base import ModelLike, as_model
from simstudy.models.streams import Streams
from simstudy.trees.forest import Forest

# A batch of this many tips stays in the processor's cache from its first draw to its last edge.
BATCH_TIPS = 50_000
# The trees in a batch when their size is unknown.
BATCH_TREES = 16


def simulate(
    model: ModelLike, replicates: int | Sequence[int] | np.ndarray = 1, seed: int = 0
) -> Forest:
    """Draw trees from a model.

    Args:
        model: a `Model`, or a function from a numpy generator to a `Tree`.
        replicates: how many trees, or which replicate numbers, such as `range(500, 1000)`.
        seed: with the model's parameters and the replicate number, it fixes each tree.
    """
    process = as_model(model)
    numbers = _replicate_numbers(replicates)
    key = stream_key(seed, model)
    tips = process.tip_range[0] if math.isnan(process.expected_tips) else process.expected_tips
    limits.NODES.check(numbers.size * (2 * tips - 1), f"{numbers.size:,} trees would need")
    drawn = process.drawn_tips
    batch = BATCH_TREES if math.isnan(drawn) else math.ceil(BATCH_TIPS / drawn)
    parts, nodes = [], 0
    with progress("Simulating trees", numbers.size) as advance:
        for first in range(0, numbers.size, batch):
            part = process.draw(Streams(key, numbers[first : first + batch]))
            nodes += part.parent.size
            limits.NODES.check(nodes, f"The first {first + len(part):,} trees hold")
            parts.append(part)
            advance(len(part))
    return Forest.join(parts)


def _replicate_numbers(replicates: int | Sequence[int] | np.ndarray) -> np.ndarray:
    if isinstance(replicates, str) or not isinstance(replicates, Sequence | np.ndarray):
        count = check_integer("replicates", replicates)
        limits.TREES.check(count, "replicates asks for")
        return np.arange(count)
    limits.TREES.check(len(replicates), "replicates asks for")
    if isinstance(replicates, range):
        replicates = np.arange(replicates.start, replicates.stop, replicates.step)
    numbers = np.asarray(replicates)
    if numbers.ndim != 1 or (
        numbers.size and (numbers.dtype.kind not in "iu" or numbers.min() < 0)
    ):
        raise InputError("replicates must be a count, or a list of whole numbers of at least 0.")
    return numbers
