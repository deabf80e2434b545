"""Spectral density profiles, overlaid."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

MOST_CURVES = 60
MOST_POINTS = 1000


def draw_profiles(
    axes: Axes, profiles: xr.DataArray, color: str, label: str | None = None, **style: Any
) -> None:
    """Draw a sample of the rows of `profiles` thinly, under the mean of them all."""
    x = profiles[profiles.dims[-1]].values
    curves = np.atleast_2d(profiles.values)
    curves = curves[np.isfinite(curves).all(axis=1)]
    axes.set(xlabel="ln(eigenvalue)", ylabel="Density")
    axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
    if not len(curves):
        return
    mean = curves.mean(axis=0)
    # A normalised spectrum's few large eigenvalues would squeeze the rest against the axis.
    mass = np.cumsum(mean * np.gradient(x))
    first, last = np.searchsorted(mass / mass[-1], [0.0005, 0.95])
    if 8 * (x[last] - x[first]) > x[-1] - x[0] or x[-1] > 1 or x[0] < -1:
        first, last = 0, x.size
    shown = slice(max(first - 2, 0), last + 3, 1 + (last - first) // MOST_POINTS)
    if len(curves) > 1:
        sample = curves[:: 1 + (len(curves) - 1) // MOST_CURVES, shown]
        axes.plot(x[shown], sample.T, color=color, linewidth=0.4, alpha=0.25)
    axes.plot(x[shown], mean[shown], color=color, label=label, zorder=3, **style)
