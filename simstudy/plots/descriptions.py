"""Figures that describe sets of trees."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from simstudy.plots.comparisons import box_grid
from simstudy.plots.profiles import draw_profiles
from simstudy.plots.style import COLORS, color, letter_panels, literal, panels


def profiles_figure(standard: xr.DataArray, normalized: xr.DataArray, groups: np.ndarray) -> Figure:
    """Both spectra side by side, with a colour for each group of trees."""
    groups = _told_apart(groups)
    figure, axes = panels(1, 2, height=3)
    titles = "Standard spectrum", "Normalised spectrum"
    for panel, profiles, title in zip(axes.flat, (standard, normalized), titles):
        for index, name in enumerate(np.unique(groups)):
            members = profiles[groups == name]
            count = int(members.notnull().all(members.dims[1:]).sum())
            label = literal(name) + (f" (mean of {count:,})" if count > 1 else "")
            draw_profiles(panel, members, color=color(index), label=label)
        panel.set_title(title)
        if not panel.lines:
            panel.text(0.5, 0.5, "No tree has a profile", ha="center", transform=panel.transAxes)
    letter_panels(*axes.flat)
    if axes[0, 0].lines:
        figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def statistics_figure(statistics: xr.Dataset, groups: np.ndarray) -> Figure:
    values = {each.attrs.get("long_name", name): each for name, each in statistics.items()}
    return box_grid(values, _told_apart(groups), "Statistics of the trees", "Trees from")


def _told_apart(groups: np.ndarray) -> np.ndarray:
    """More groups than colours are drawn as one."""
    return groups if np.unique(groups).size <= len(COLORS) else np.full(groups.size, "all files")
