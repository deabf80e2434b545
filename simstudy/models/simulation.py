"""Draw many trees from a model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from simstudy.core import limits
from simstudy.core.errors import InputError, check_integer
from simstudy.core.progress import progress
from simstudy.core.seeds import stream_key
from simstudy.models.base import Model, ModelLike, as_model
from simstudy.models.streams import Streams
from simstudy.trees.forest import Forest

# A batch of this many tips stays in the processor's cache from its first draw to its last edge.
BATCH_TIPS = 25_000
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
    nodes = numbers.size * (2 * tips - 1)
    limits.NODES.check(nodes, f"{numbers.size:,} trees would need")
    drawn = process.drawn_tips
    batch = BATCH_TREES if math.isnan(drawn) else math.ceil(BATCH_TIPS / drawn)
    parts = _batches(process, key, numbers, batch)
    # Only a user's function, whose size is unknown, gives trees with labels.
    if math.isnan(drawn) or numbers.size <= batch:
        return Forest.join(list(parts))
    return _gather(parts, nodes)


def _batches(process: Model, key: int, numbers: np.ndarray, batch: int) -> Iterator[Forest]:
    nodes = 0
    with progress("Simulating trees", numbers.size) as advance:
        for first in range(0, numbers.size, batch):
            part = process.draw(Streams(key, numbers[first : first + batch]))
            nodes += part.parent.size
            limits.NODES.check(nodes, f"The first {first + len(part):,} trees hold")
            yield part
            advance(len(part))


def _gather(parts: Iterator[Forest], expected_nodes: float) -> Forest:
    """Join batches as they come. Holding them all first would double the memory."""
    room = int(1.2 * expected_nodes)
    parent, length = np.empty(room, np.int32), np.empty(room)
    offsets, notes = [np.zeros(1, np.int64)], defaultdict(list)
    for part in parts:
        assert part.packed_labels is None and part.has_lengths.all()
        start = offsets[-1][-1]
        stop = start + part.parent.size
        if stop > parent.size:
            parent, length = (np.resize(each, stop + stop // 2) for each in (parent, length))
        parent[start:stop], length[start:stop] = part.parent, part.length
        offsets.append(start + part.offsets[1:])
        for name, values in part.notes.items():
            notes[name].append(values)
    joined = {name: np.concatenate(values) for name, values in notes.items()}
    return Forest(np.concatenate(offsets), parent[:stop], length[:stop], notes=joined)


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
