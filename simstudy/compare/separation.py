"""How well each statistic, taken alone, tells classes of trees apart."""

from itertools import combinations

import numpy as np
import xarray as xr

from simstudy.compare.classification import Labelled
from simstudy.compare.components import varies
from simstudy.core.errors import check_integer


def mann_whitney(trees: Labelled) -> xr.Dataset:
    """Two-sided Mann-Whitney tests of every statistic between every pair of classes.

    Returns:
        `p_value`, and `bonferroni_p`, which is corrected for all these tests together.
    """
    from scipy.stats import mannwhitneyu

    pairs = list(combinations(dict.fromkeys(trees.classes), 2))
    p_values = np.ones((len(pairs), len(trees.statistics)))
    for row, pair in zip(p_values, pairs):
        first, second = (trees.table[trees.classes == name] for name in pair)
        # One at a time, since scipy lets ties in one column choose the method for all.
        for column in np.flatnonzero(varies(np.vstack([first, second]))):
            row[column] = mannwhitneyu(first[:, column], second[:, column]).pvalue
    dims = ("pair", "statistic")
    return xr.Dataset(
        {
            "p_value": (dims, p_values),
            "bonferroni_p": (dims, np.minimum(p_values * p_values.size, 1)),
        },
        {"pair": [" v ".join(pair) for pair in pairs], "statistic": list(trees.statistics)},
    )


def pointwise_information(trees: Labelled, bins: int = 20) -> xr.DataArray:
    """The bits that each statistic gives about each tree's class, with its range in equal bins.

    The mean over `tree` is the mutual information.
    """
    bins = check_integer("bins", bins, 2)
    widths = np.where(varies(trees.table), np.ptp(trees.table, axis=0), np.inf)
    binned = ((trees.table - trees.table.min(axis=0)) * bins / widths).astype(int).clip(0, bins - 1)
    classes = np.unique(trees.classes, return_inverse=True)[1]

    def shares(codes: np.ndarray) -> np.ndarray:
        _, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
        return np.asarray(counts[places] / codes.size)

    ratios = [shares(classes * bins + each) / shares(classes) / shares(each) for each in binned.T]
    return xr.DataArray(
        np.log2(ratios).T, {"statistic": list(trees.statistics)}, ("tree", "statistic")
    )
