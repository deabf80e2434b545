"""Wasserstein distances between sets of numbers."""

import numpy as np

from simstudy.core.jit import kernel
from simstudy.core.threads import map_threads

# The values that one call to the kernel may visit.
VISITS_PER_CALL = 50_000_000


def wasserstein(bounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The square matrix of areas between distribution functions.

    Set i is `values[bounds[i]:bounds[i + 1]]`, in any order, all with the same weight.
    """
    sizes = np.diff(bounds)
    ascending = np.concatenate([np.sort(part) for part in np.split(values, bounds[1:-1])])
    matrix = np.zeros((sizes.size, sizes.size))
    rows = max(1, VISITS_PER_CALL // values.size)
    map_threads(
        lambda top: _fill(bounds, ascending, top, min(top + rows, sizes.size), matrix),
        range(0, sizes.size, rows),
        "Distances",
    )
    return matrix


@kernel
def _fill(bounds: np.ndarray, values: np.ndarray, top: int, bottom: int, out: np.ndarray) -> None:
    for row in range(top, bottom):
        for column in range(row):
            few = values[bounds[row] : bounds[row + 1]]
            many = values[bounds[column] : bounds[column + 1]]
            if few.size > many.size:
                few, many = many, few
            out[row, column] = out[column, row] = _area(few, many)


@kernel(inline="always")
def _area(few: np.ndarray, many: np.ndarray) -> float:
    """Between the quantile functions. Each of the narrower steps meets at most two wider ones."""
    total, wide, left = 0.0, 0, many.size
    for value in many:
        # In units of 1 / (few.size * many.size), `left` is what remains of the wider step.
        within = min(left, few.size)
        before = abs(value - few[wide])
        used_up = left <= few.size
        wide = min(wide + used_up, few.size - 1)
        left += used_up * many.size - few.size
        total += within * before + (few.size - within) * abs(value - few[wide])
    return total / (few.size * many.size)
