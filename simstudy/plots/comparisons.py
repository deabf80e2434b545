"""Plots that set groups or methods side by side: boxes, estimates and principal components."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from simstudy.plots.style import GREY, MARKERS, color, literal, panels
from simstudy.stats import STATISTICS

BOX_COLUMNS = 6
# Paul Tol's muted palette, so that no cluster's colour suggests a group's.
CLUSTER_COLORS = (
    *("#332288", "#DDCC77", "#882255", "#44AA99", "#CC6677"),
    *("#88CCEE", "#999933", "#AA4499", "#117733", "#555555"),
)


def cluster_color(cluster: int) -> str:
    return CLUSTER_COLORS[cluster % len(CLUSTER_COLORS)]


def statistic_label(name: str) -> str:
    """The long name of one of our statistics, and a user's own name for theirs."""
    return STATISTICS[name].long_name if name in STATISTICS else name


def draw_boxes(
    axes: Axes, samples: Sequence[Any], colors: Sequence[str], horizontal: bool = False
) -> None:
    """Tukey's box plots at 0, 1, ..., as four artists where `Axes.boxplot` makes seven a box."""
    boxes, lines, outliers = [], [], [np.empty((0, 2))]
    for at, sample in enumerate(map(np.asarray, samples)):
        (box,) = boxplot_stats(sample[np.isfinite(sample)])
        left, right = at - 0.35, at + 0.35
        boxes.append([(left, box["q1"]), (right, box["q1"]), (right, box["q3"]), (left, box["q3"])])
        lines.append([(left, box["med"]), (right, box["med"])])
        lines.append([(at, box["whislo"]), (at, box["q1"])])
        lines.append([(at, box["q3"]), (at, box["whishi"])])
        outliers.append(np.column_stack(np.broadcast_arrays(at, np.unique(box["fliers"]))))
    way: slice = slice(None, None, -1 if horizontal else 1)
    style: dict[str, Any] = {"edgecolors": "black", "linewidths": 0.6}
    axes.add_collection(PolyCollection([*np.array(boxes)[..., way]], facecolors=colors, **style))
    axes.add_collection(LineCollection([*np.array(lines)[..., way]], **style))
    axes.plot(*np.vstack(outliers)[:, way].T, "o", color=GREY, markersize=1.8, mew=0)
    # A box without height shows no colour.
    for at, (corners, shade) in enumerate(zip(boxes, colors)):
        if corners[0][1] == corners[-1][1]:
            axes.plot(*[at, corners[0][1]][way], "o", color=shade, zorder=3)


def box_grid(
    values: Mapping[str, Any],
    groups: Any,
    title: str,
    legend: str,
    palette: Callable[[int], str] = color,
) -> Figure:
    """A panel for each named array, with a box for each group of its values."""
    groups = np.asarray(groups)
    names = np.unique(groups)
    colors = [palette(at) for at in range(len(names))]
    columns = min(BOX_COLUMNS, len(values))
    rows = ceil(len(values) / columns)
    figure, axes = panels(rows, columns, height=1.25 + 0.8 / rows)
    for panel, (label, array) in zip(axes.flat, values.items()):
        draw_boxes(panel, [np.asarray(array)[groups == name] for name in names], colors)
        # A fixed height for the title saves measuring the panel for it.
        panel.set_title(fill(literal(label), 96 // columns), size=7, y=1)
        panel.set(xticks=[], xlim=(-0.6, len(names) - 0.4))
        panel.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        panel.ticklabel_format(axis="y", useOffset=False, style="plain")
        panel.tick_params(labelsize=7)
    for panel in axes.flat[len(values) :]:
        panel.remove()
    handles = [Patch(color=shade, label=literal(name)) for name, shade in zip(names, colors)]
    figure.legend(handles=handles, title=legend, loc="outside lower center", ncols=5)
    figure.suptitle(literal(title))
    return figure


def draw_estimates(axes: Axes, result: xr.Dataset, rows: str, series: str) -> None:
    """Estimates ± MCSE along x: a row for each label of one dimension, a colour for another's."""
    places, count = np.arange(result.sizes[rows]), result.sizes[series]
    for at, name in enumerate(result[series].values):
        one = result.isel({series: at})
        heights = places + (at - (count - 1) / 2) * 0.7 / count
        style: dict[str, Any] = {
            "fmt": MARKERS[at % len(MARKERS)],
            "color": color(at),
            "markersize": 3.5,
        }
        axes.errorbar(one.estimate, heights, xerr=one.mcse, label=literal(name), **style)
    for place in places[1::2]:
        axes.axhspan(place - 0.5, place + 0.5, color="#F2F2F2", linewidth=0, zorder=0)
    axes.set_yticks(places, map(literal, result[rows].values))
    axes.set_ylim(places.size - 0.5, -0.5)


def draw_components(axes: Axes, components: xr.Dataset, groups: Any, clusters: Any) -> None:
    """Trees on two principal components, coloured by group, with a marker for each cluster."""
    codes = {name: at for at, name in enumerate(np.unique(groups))}
    colors = np.array([color(codes[name]) for name in np.asarray(groups)])
    for cluster in np.unique(clusters[np.isfinite(clusters)]).astype(int):
        own = np.asarray(clusters) == cluster
        style: dict[str, Any] = {
            "marker": MARKERS[cluster % len(MARKERS)],
            "alpha": 0.7,
            "linewidths": 0,
        }
        x, y = components.score.values[own].T
        axes.scatter(x, y, s=9, c=colors[own], **style)
    first, second = components.explained.values
    axes.set(xlabel=f"Component 1 ({first:.0%})", ylabel=f"Component 2 ({second:.0%})")
