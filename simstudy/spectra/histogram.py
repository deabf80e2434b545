"""The spectrum of a very large tree as a histogram, from counts on an adaptive grid.

Bins are split where their width could matter to a summary. The extreme eigenvalues, the quartiles
and the ends of the widest gap are pinned down, so that summaries treat a histogram as they do a
whole spectrum.
"""

import numpy as np

from simstudy.core.threads import map_threads
from simstudy.spectra.counting import NORMALIZED, Matrix, count_below, for_another_thread
from simstudy.spectra.density import peak_grid, silverman
from simstudy.spectra.lanes import WIDTH
from simstudy.spectra.search import FLOOR, TOLERANCE, between, starting_points

FIRST_POINTS = 256
# A bin is split while it could, at the very worst, move a summary by this share. Errors of
# different bins mostly cancel.
BIN_ERROR = 2e-5
# Nodes x points in one task for a thread.
TASK_WORK = 200_000_000


def histogram(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the number of eigenvalues of each bin that holds any."""
    guesses = starting_points(matrix)
    spaced = np.linspace(0, guesses.size - 1, FIRST_POINTS).astype(int)
    # Guesses near either end lie far apart, and so do the eigenvalues there.
    near_ends = np.geomspace(1, guesses.size, WIDTH).astype(int) - 1
    new = np.unique([-FLOOR, FLOOR, *guesses[[*spaced, *near_ends, *(-1 - near_ends)]]])
    edges = below = np.empty(0)
    while new.size:
        edges, order = np.unique(np.append(edges, new), return_index=True)
        below = np.append(below, _count(matrix, new))[order]
        counts = np.diff(np.maximum.accumulate(below).clip(0, matrix.size))
        low, high, counts = edges[:-1][counts > 0], edges[1:][counts > 0], counts[counts > 0]
        is_open = (high - low > TOLERANCE * np.abs(high)) & (np.maximum(-low, high) > FLOOR)
        pieces = np.where(is_open, _pieces(low, high, counts, matrix.kind == NORMALIZED), 1)
        new = np.array(
            [
                between(low[bin], high[bin], cut / pieces[bin])
                for bin in np.flatnonzero(pieces > 1)
                for cut in range(1, pieces[bin])
            ]
        )
    return (low + high) / 2, counts


def _count(matrix: Matrix, points: np.ndarray) -> np.ndarray:
    size = WIDTH * max(1, TASK_WORK // (WIDTH * matrix.size))
    parts = [points[start : start + size] for start in range(0, points.size, size)]

    def count(part: np.ndarray) -> np.ndarray:
        return count_below(for_another_thread(matrix), part)[0]

    return np.concatenate(map_threads(count, parts, "Counting eigenvalues"))


def _pieces(low: np.ndarray, high: np.ndarray, counts: np.ndarray, normalized: bool) -> np.ndarray:
    """Into how many pieces each bin should be cut next."""
    pinned = _could_bound_widest_gap(low, high, counts)
    pinned[[0, -1]] = True
    error = _moment_error(low, high, counts)
    if low[0] > (-1 if normalized else 0):
        low, high = (np.log1p(ends) if normalized else np.log(ends) for ends in (low, high))
        pinned |= _blurs_quartile(low, high, counts)
        error = np.maximum.reduce(
            [error, _moment_error(low, high, counts), _peak_error(low, high, counts, normalized)]
        )
    return np.where(pinned, 8, np.ceil(np.sqrt(error / BIN_ERROR)).clip(1, 4)).astype(int)


def _could_bound_widest_gap(low: np.ndarray, high: np.ndarray, counts: np.ndarray) -> np.ndarray:
    surely = (low[1:] - high[:-1]).max(initial=0)
    rivals = high[1:] - low[:-1] >= surely
    within = (counts > 1) & (high - low >= surely)
    if rivals.sum() + within.sum() <= 1:
        return within
    return np.append(rivals, False) | np.append(False, rivals) | within


def _blurs_quartile(low: np.ndarray, high: np.ndarray, counts: np.ndarray) -> np.ndarray:
    ranks = np.floor((counts.sum() - 1) * np.array([0.25, 0.25, 0.75, 0.75])) + np.array(
        [0, 1, 0, 1]
    )
    bins = np.searchsorted(np.cumsum(counts), ranks, "right")
    blurs = np.zeros(low.size, bool)
    blurs[bins] = (high - low)[bins] > 1e-6 * (low[bins[-1]] - high[bins[0]])
    return blurs


def _moment_error(low: np.ndarray, high: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How far each bin's width could move the third and fourth standardised moments."""
    centre, share = (low + high) / 2, counts / counts.sum()
    mean = (share * centre).sum()
    deviation = np.sqrt((share * (centre - mean) ** 2).sum()) or np.inf
    reach = np.maximum(mean - low, high - mean) / deviation
    kurtosis = max((share * ((centre - mean) / deviation) ** 4).sum(), 1)
    return share * (high - low) / deviation * (1 + reach + 2 * reach**3 / kurtosis)


def _peak_error(
    low: np.ndarray, high: np.ndarray, counts: np.ndarray, normalized: bool
) -> np.ndarray:
    """How far each bin's width could move the density at the points where peakedness reads it."""
    centre = (low + high) / 2
    bandwidth = silverman(centre, counts, normalized)
    if not bandwidth > 0:
        return np.zeros(low.size)
    start, step = peak_grid(centre, bandwidth)
    offset = np.abs((centre - start + step / 2) % step - step / 2)
    nearest = np.maximum(offset - (high - low) / 2, 0) / bandwidth
    weight = counts * np.exp(-0.5 * nearest**2)
    width = (high - low) / bandwidth
    # Inside a narrow bin the kernel is nearly straight, and only its bend is an error.
    return weight / weight.sum() * np.minimum(width * (1 + nearest), 1) ** 2 * 10
