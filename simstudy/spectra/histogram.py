"""The spectrum of a very large tree, from counts on a grid that is refined where it matters.

Counts at the edges of bins are an exact histogram. Each round cuts the bins that are still too
wide for some summary, given what the histogram so far says of the spectrum.
"""

import numpy as np

from simstudy.spectra.counting import NORMALIZED, Matrix
from simstudy.spectra.search import FLOOR, TOLERANCE
from simstudy.spectra.smoothing import moments, peak, rule_of_thumb
from simstudy.spectra.whole import counts_at

# What one bin may add, at worst, to the relative error of the profile, a moment or the bandwidth.
PROFILE_ERROR, MOMENT_ERROR, QUARTILE_ERROR = 1e-4, 1e-5, 2e-5
MOST_PIECES = 8


def binned_spectrum(matrix: Matrix, bandwidth: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Ascending values that stand for the eigenvalues, and how many each stands for.

    The first, the last and the two that bound the widest gap are eigenvalues. The bins are fine
    enough for the rule-of-thumb bandwidth, and for `bandwidth` if one is given.
    """
    positive = np.geomspace(1e-9, matrix.highest, 61)
    edges = np.concatenate([[-matrix.highest, -FLOOR, FLOOR], positive])
    counts = counts_at(matrix, edges)
    while True:
        filled = np.flatnonzero(np.diff(counts))
        low, high = edges[filled], edges[filled + 1]
        weights = np.diff(counts)[filled].astype(float)
        need = np.fmax(
            _need_for_gap(low, high, weights),
            _need_for_profile(low, high, weights, matrix.kind == NORMALIZED, bandwidth),
        )
        closed = (high - low <= TOLERANCE * np.abs(high)) | (np.maximum(-low, high) <= FLOOR)
        cuts = np.where(closed, 0, np.ceil(np.clip(need, 1, MOST_PIECES)) - 1).astype(int)
        if not cuts.any():
            return (low + high) / 2, weights
        bins = np.repeat(np.arange(cuts.size), cuts)
        share = (np.arange(bins.size) - (np.cumsum(cuts) - cuts)[bins] + 1) / (cuts[bins] + 1)
        points = low[bins] + share * (high - low)[bins]
        places = filled[bins] + 1
        # Round-off can put a count out of order when the point is all but an eigenvalue.
        found = np.clip(counts_at(matrix, points), counts[places - 1], counts[places])
        edges, counts = np.insert(edges, places, points), np.insert(counts, places, found)


def _need_for_gap(low: np.ndarray, high: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The pieces to cut each bin into, to pin down both ends and the widest gap."""
    width = high - low
    surely = (low[1:] - high[:-1]).max(initial=0)
    rivals = np.flatnonzero(high[1:] - low[:-1] >= surely)
    need = np.where((weights > 1) & (width >= surely), 2, 1)
    need[rivals] = need[rivals + 1] = MOST_PIECES if rivals.size < 8 else 2
    need[[0, -1]] = MOST_PIECES
    return need


def _need_for_profile(
    low: np.ndarray,
    high: np.ndarray,
    weights: np.ndarray,
    normalized: bool,
    bandwidth: float | None,
) -> np.ndarray:
    """The pieces to cut each bin into, for the moments, the quartiles and the smoothed profile."""
    need = _need_for_moments(low, high, weights)
    if low[0] + normalized <= 0:
        return need
    low, high = (np.log1p(low), np.log1p(high)) if normalized else (np.log(low), np.log(high))
    need = np.fmax(need, _need_for_moments(low, high, weights))
    logs, width, total = (low + high) / 2, high - low, weights.sum()

    places = np.array([0.25, 0.75]) * (total - 1)
    quartiles = np.searchsorted(np.cumsum(weights), [np.floor(places), np.ceil(places)], "right")
    spread = np.ptp(logs[quartiles]) + FLOOR
    need[quartiles] = np.fmax(need[quartiles], width[quartiles] / (QUARTILE_ERROR * spread))

    for smoothing in (rule_of_thumb(logs, weights, normalized), bandwidth):
        if smoothing is not None and smoothing > FLOOR:
            # Moving a kernel by half a bin changes it by at most 0.12 width / bandwidth^2.
            change = np.minimum(0.12 * width / smoothing, 0.4) * weights / total / smoothing
            allowed = PROFILE_ERROR * peak(logs, weights, smoothing)[1]
            need = np.fmax(need, np.sqrt(change / allowed))
    return need


def _need_for_moments(low: np.ndarray, high: np.ndarray, weights: np.ndarray) -> np.ndarray:
    middle, share = (low + high) / 2, weights / weights.sum()
    variance, _, fourth = moments(middle, weights)
    if not variance > 0:
        return np.full(low.size, float(MOST_PIECES))
    distance = (np.abs(middle - np.sum(share * middle)) + (high - low) / 2) / np.sqrt(variance)
    change = share * (high - low) / np.sqrt(variance) * (1 + distance**3)
    return np.sqrt(change / (MOMENT_ERROR * np.sqrt(fourth) / variance))
