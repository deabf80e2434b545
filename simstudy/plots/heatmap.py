"""A heatmap of distances under its dendrogram."""

from collections.abc import Mapping
from itertools import islice
from math import ceil
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch
from scipy.cluster.hierarchy import leaves_list

from simstudy.plots.comparisons import cluster_color
from simstudy.plots.style import COLORS, PAGE_WIDTH, literal

# More rows than this are finer than a printed page.
MOST_ROWS = 1000
MOST_SUPPORTS = 10
MOST_STRIPS = 6
MOST_NAMES = 25
HEATMAP_HEIGHT = 4.7
# About this many letters fit across the page.
LEGEND_LETTERS = 95
OTHERS = "#CCCCCC"


def heatmap_figure(
    overviews: Mapping[str, xr.Dataset], groupings: Mapping[str, Any], title: str
) -> Figure:
    """A heatmap for each titled `overview`, with colours for its clusters and for each grouping."""
    clusters = np.arange(max(int(each.cluster.max()) + 1 for each in overviews.values()))
    groupings = dict(islice(groupings.items(), MOST_STRIPS))
    legends = {name: _handles(each) for name, each in {**groupings, "cluster": clusters}.items()}
    widths = [
        max(1, LEGEND_LETTERS // (7 + max(len(str(each.get_label())) for each in handles)))
        for handles in legends.values()
    ]
    heights = [0.35 + 0.17 * ceil(len(each) / n) for each, n in zip(legends.values(), widths)]
    rows = ceil(len(overviews) / 2)
    figure = Figure(figsize=(PAGE_WIDTH, HEATMAP_HEIGHT * rows + sum(heights)))
    top, *feet = figure.subfigures(
        1 + len(legends), height_ratios=[HEATMAP_HEIGHT * rows, *heights], squeeze=False
    ).flat
    parts = top.subfigures(rows, min(len(overviews), 2), squeeze=False)
    for part, (name, overview) in zip(parts.flat, overviews.items()):
        _draw_heatmap(part, overview, {**groupings, "cluster": overview.cluster.astype(int)}, name)
    for foot, (name, handles), width in zip(feet, legends.items(), widths):
        foot.legend(handles=handles, title=literal(name), loc="center", ncols=width)
    supported = any(each.support.notnull().any() for each in overviews.values())
    figure.suptitle(title + " (dendrograms show bootstrap support)" * supported)
    return figure


def _draw_heatmap(
    figure: SubFigure, overview: xr.Dataset, strips: Mapping[str, Any], title: str
) -> None:
    order = leaves_list(overview.linkage.values)
    heights = [0.3, *[0.05] * len(strips), 1]
    top, *bands, body = figure.subplots(
        len(heights), sharex=True, height_ratios=heights, gridspec_kw={"hspace": 0}
    )
    _draw_dendrogram(top, overview, order)
    top.set_title(literal(title))
    shown = order[:: ceil(order.size / MOST_ROWS)]
    options = {"aspect": "auto", "interpolation": "none", "extent": (0, order.size, order.size, 0)}
    for band, (name, groups) in zip(bands, strips.items()):
        colors = _colors(groups)
        row = [to_rgb(colors.get(group, OTHERS)) for group in np.asarray(groups)[shown]]
        band.imshow([row], **options)
        band.set_yticks([order.size / 2], [literal(name)])
        band.tick_params(length=0)
        band.spines[:].set_visible(False)
    image = body.imshow(overview.distance.values[np.ix_(shown, shown)], vmin=0, **options)
    body.set(xticks=[], yticks=[], ylabel=f"{order.size:,} trees")
    if "tree" in overview.coords and order.size <= MOST_NAMES:
        body.set_yticks(
            np.arange(order.size) + 0.5, map(literal, overview.tree.values[order]), size=6
        )
    body.spines[:].set_visible(False)
    figure.colorbar(image, ax=body, location="bottom", label="Distance", aspect=30, pad=0.02)


def _draw_dendrogram(axes: Axes, overview: xr.Dataset, order: np.ndarray) -> None:
    merges, count = overview.linkage.values, order.size
    x, y = np.empty(2 * count - 1), np.append(np.zeros(count), merges[:, 2])
    x[order] = np.arange(count) + 0.5
    # Each node's cluster, or -1 above the cut, and each cluster's highest node.
    inside = np.append(overview.branch.values.astype(int), np.full(count - 1, -1))
    crowns = dict(zip(inside[:count], range(count)))
    brackets = []
    for node, (left, right) in enumerate(merges[:, :2].astype(int), count):
        x[node] = (x[left] + x[right]) / 2
        corners = (left, left), (left, node), (right, node), (right, right)
        brackets.append([(x[across], y[up]) for across, up in corners])
        if inside[left] == inside[right] >= 0:
            inside[node], crowns[inside[left]] = inside[left], node
    axes.add_collection(LineCollection(brackets[-MOST_ROWS:], colors="black", linewidths=0.6))
    # The highest merges would otherwise flatten all the rest.
    axes.set_yscale("function", functions=(lambda up: np.sqrt(abs(up)), np.square))
    axes.set(ylim=(0, 1.1 * y.max() or 1), ylabel="Energy")
    axes.locator_params(axis="y", nbins=3)
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(bottom=False)
    if overview.support.notnull().all() and 1 < len(crowns) <= MOST_SUPPORTS:
        supports = dict(zip(inside[:count], overview.support.values))
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0.4}
        for cluster, node in crowns.items():
            text = f"{supports[cluster]:.0%}"
            axes.text(x[node], y[node], text, size=6, ha="center", va="bottom", bbox=box)


def _colors(groups: Any) -> dict[Any, str]:
    """Clusters are whole numbers. Groups are text, "" for none, and may outnumber the colours."""
    names = np.unique(groups)
    if names.dtype.kind == "i":
        return {name: cluster_color(name) for name in names}
    return dict(zip(names[names != ""], COLORS))


def _handles(groups: Any) -> list[Patch]:
    colors = _colors(groups)
    handles = [Patch(color=color, label=literal(name)) for name, color in colors.items()]
    if np.unique(groups).size > len(colors):
        handles.append(Patch(color=OTHERS, label="other or none"))
    return handles
