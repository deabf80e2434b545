"""Spectral density profiles on a common grid."""

import math

import numpy as np
import xarray as xr

from simstudy.core import limits
from simstudy.core.jit import kernel
from simstudy.spectra.density import add_density
from simstudy.spectra.log_spectra import LogSpectra, log_spectra
from simstudy.trees.forest import Trees, as_forest

POINTS_PER_BANDWIDTH = 8
MARGIN_BANDWIDTHS = 5
# The grid is no finer than these allow, in points and in trees x points.
MOST_POINTS, FEWEST_POINTS, MOST_CELLS = 65_536, 256, 4_000_000


def profiles(
    trees: Trees, normalized: bool = False, bandwidth: float | None = None
) -> xr.DataArray:
    """The density of each tree's log eigenvalues, all on one even grid.

    Args:
        trees: one tree, or any iterable of trees.
        normalized: use the normalised Laplacian.
        bandwidth: the standard deviation of the Gaussian kernel. By default it is 0.1, and for
            the normalised spectrum each tree's own by Silverman's rule.

    Returns:
        Densities along `tree` and `log_eigenvalue`, each with an area of 1. The coordinate
        `bandwidth` is the one used: a kernel narrower than the grid's step is widened to it. A
        tree without a profile has NaN, and the coordinate `reason` says why.
    """
    forest = as_forest(trees)
    limits.PROFILES.check(len(forest), "There would be")
    return profiles_of(log_spectra(forest, normalized, bandwidth))


def profiles_of(spectra: LogSpectra) -> xr.DataArray:
    """The profiles of spectra that are solved already."""
    offsets, logs, counts, bandwidths, reasons = spectra
    defined = np.isfinite(bandwidths)
    start, stop, points = 0.0, 1.0, 2
    if defined.any():
        margins = MARGIN_BANDWIDTHS * bandwidths[defined]
        start = (logs[offsets[:-1][defined]] - margins).min()
        stop = (logs[offsets[1:][defined] - 1] + margins).max()
        wanted = math.ceil((stop - start) * POINTS_PER_BANDWIDTH / bandwidths[defined].min()) + 1
        points = min(wanted, MOST_POINTS, max(MOST_CELLS // defined.size, FEWEST_POINTS))
    # Widened kernels need their margins too.
    step = (stop - start) / (points - 1)
    extra = MARGIN_BANDWIDTHS * int((bandwidths < step).any())
    grid = start + step * np.arange(-extra, points + extra)
    bandwidths = np.maximum(bandwidths, step)
    densities = _densities(offsets, logs, counts, bandwidths, grid[0], step, grid.size)
    coords = {
        "log_eigenvalue": ("log_eigenvalue", grid, {"long_name": "ln(eigenvalue)"}),
        "bandwidth": ("tree", bandwidths),
        "reason": ("tree", reasons),
    }
    dims = "tree", "log_eigenvalue"
    return xr.DataArray(densities, coords, dims, "profile", {"long_name": "Spectral density"})


@kernel
def _densities(
    offsets: np.ndarray,
    logs: np.ndarray,
    counts: np.ndarray,
    bandwidths: np.ndarray,
    start: float,
    step: float,
    points: int,
) -> np.ndarray:
    densities = np.zeros((bandwidths.size, points))
    for tree in range(bandwidths.size):
        own = slice(offsets[tree], offsets[tree + 1])
        if bandwidths[tree] > 0:
            add_density(logs[own], counts[own], bandwidths[tree], start, step, densities[tree])
        else:
            densities[tree] = np.nan
    return densities
