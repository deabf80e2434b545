"""How well a score picks out the sites that are known to conflict."""

import numpy as np
import xarray as xr


def outranked(scores: xr.DataArray, planted: xr.DataArray, among: xr.DataArray) -> xr.DataArray:
    """For each planted site, the share of the unplanted sites `among` these with a lower score.

    A tie counts half, so the mean is the area under the ROC curve. Other sites get NaN.
    """
    others = np.sort(scores.values[among.values & ~planted.values])
    below = sum(np.searchsorted(others, scores, side) for side in ("left", "right")) / 2
    return scores.copy(data=below / (others.size or np.nan)).where(planted)


def in_top(scores: xr.DataArray, planted: xr.DataArray) -> xr.DataArray:
    """Whether each of m planted sites is among the m highest scores, whichever way ties break."""
    as_high = scores.size - np.searchsorted(np.sort(scores), scores)
    return scores.copy(data=as_high <= int(planted.sum())).where(planted)
