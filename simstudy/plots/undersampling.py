"""The figures of the undersampling study."""

from collections.abc import Mapping
from math import ceil

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from simstudy.plots.profiles import draw_profiles
from simstudy.plots.style import MARKERS, color, letter_panels, literal, panels


def drift_figure(curves: Mapping[str, tuple[xr.DataArray, xr.Dataset]], trees: int) -> Figure:
    """A panel for each labelled pair of the full trees' values and the samples' estimates."""
    figure, axes = panels(ceil((len(curves) + 1) / 3), 3)
    for panel, (label, (full, found)) in zip(axes.flat, curves.items()):
        for at, name in enumerate(found.source.values):
            own = found.sel(source=name)
            panel.errorbar(
                np.append(100, own.percent),
                np.append(full[at], own.estimate),
                np.append(0, own.mcse),
                color=color(at),
                marker=MARKERS[at],
                markersize=3,
                label=literal(name),
            )
        panel.set(xlabel="Tips kept (%)", ylabel=label)
        panel.invert_xaxis()
    letter_panels(*axes.flat[: len(curves)])
    for panel in axes.flat[len(curves) :]:
        panel.set_axis_off()
    handles, labels = axes[0, 0].get_legend_handles_labels()
    title = "Mean ± MCSE" + (f"\n(first {len(labels)} of {trees:,} trees)" * (trees > len(labels)))
    axes.flat[-1].legend(handles, labels, title=title, loc="center")
    return figure


def overlay_figure(results: xr.Dataset) -> Figure:
    """Each `pictured` tree's profile, over those of a few samples at each percentage."""
    count = results.sizes["pictured"]
    figure, axes = panels(ceil(count / 2), min(count, 2), height=2.2 + 0.6 / ceil(count / 2))
    shades = colormaps["viridis"](np.linspace(0.15, 0.9, results.sizes["percent"]))
    colors = {100: "black", **dict(zip(results.percent.values, map(to_hex, shades)))}
    for panel, name in zip(axes.flat, results.pictured.values):
        own = results.sel(pictured=name, source=name)
        curves = own.profile.dropna("log_eigenvalue")
        for percent, shade in colors.items():
            draw_profiles(
                panel, curves[own.curve_percent.values == percent], shade, f"{percent:g}%"
            )
        panel.set_title(f"{literal(name)} ({own.full_tips.item():,.0f} tips)")
    for panel in axes.flat[count:]:
        panel.remove()
    title = "Tips kept (thin lines are samples, and thick ones their mean)"
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), title=title, loc="outside lower center", ncols=7
    )
    return figure
