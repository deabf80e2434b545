"""Draw a tree with square edges, root to the side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.typing import ColorType

from simstudy.core.errors import InputError
from simstudy.plots.style import literal
from simstudy.trees.tree import Tree

# Edges of one colour are joined into paths of this many: far quicker than a path each.
EDGES_PER_PATH = 1000
# A PDF holds a larger tree as an image, to stay small and quick to open.
MOST_VECTOR_TIPS = 5000
LABEL_POINTS = 7.0


class NodePositions(NamedTuple):
    """Data coordinates: x is the distance from the root, and the tips lie at y = 0, 1, 2, ..."""

    x: np.ndarray
    y: np.ndarray


def draw_tree(
    axes: Axes,
    tree: Tree,
    colors: ColorType | Sequence[ColorType] | np.ndarray = "black",
    *,
    tip_labels: bool = False,
    mirrored: bool = False,
    linewidth: float | np.ndarray | None = None,
) -> NodePositions:
    """Draw a tree, first tip at the top, and return where its nodes lie.

    Args:
        colors: one colour, or one for the edge above each node.
        tip_labels: name the tips along the side. Allow 0.11 inches of height for each tip, or
            the names shrink to fit.
        mirrored: put the root on the right.
        linewidth: in points, one or one for each node. By default, thinner for more tips.
    """
    rgba = to_rgba_array(colors)
    if len(rgba) not in (1, tree.n_nodes):
        raise InputError(f"Give one colour or {tree.n_nodes}, one for each node, not {len(rgba)}.")
    points_per_tip = 72 * axes.bbox.height / axes.figure.dpi / tree.n_tips
    if linewidth is None:
        linewidth = float(np.clip(points_per_tip / 2, 0.3, 1.2))
    looks = np.empty((tree.n_nodes, 5))
    looks[:, :4], looks[:, 4] = rgba, linewidth

    positions = NodePositions(tree.heights, _rows(tree))
    edges = _edge_lines(tree, positions, looks)
    edges.set_rasterized(tree.n_tips > MOST_VECTOR_TIPS)
    axes.add_collection(edges, autolim=False)

    margin = 0.01 * (np.ptp(positions.x) or 1)
    ends = positions.x.min() - margin, positions.x.max() + margin
    axes.set_xlim(ends[::-1] if mirrored else ends)
    room = max(0.5, 0.01 * tree.n_tips)
    axes.set_ylim(tree.n_tips - 1 + room, -room)
    axes.set_xlabel("Distance from the root" if tree.has_lengths else "Edges from the root")
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.set_yticks([])
    if tip_labels:
        _label_tips(axes, tree, ends[1], mirrored, min(LABEL_POINTS, points_per_tip))
    return positions


def _rows(tree: Tree) -> np.ndarray:
    """Tips on successive rows, and every other node midway between its outermost children."""
    row = (np.cumsum(tree.is_tip) - 1.0).tolist()
    last_child = np.zeros(tree.n_nodes, int)
    np.maximum.at(last_child, tree.parent[1:], np.arange(1, tree.n_nodes))
    for node in np.flatnonzero(~tree.is_tip)[::-1].tolist():
        row[node] = (row[node + 1] + row[last_child[node]]) / 2
    return np.array(row)


def _edge_lines(tree: Tree, positions: NodePositions, looks: np.ndarray) -> LineCollection:
    """An elbow from each parent to its child. `looks` holds each node's RGBA and width."""
    x, y = positions
    parent = tree.parent[1:]
    # The fourth point lifts the pen.
    elbows = np.full((parent.size, 4, 2), np.nan)
    elbows[:, :3, 0] = np.column_stack([x[parent], x[parent], x[1:]])
    elbows[:, :3, 1] = np.column_stack([y[parent], y[1:], y[1:]])
    order = np.lexsort(looks[1:].T)
    ordered = looks[1:][order]
    starts = np.count_nonzero(np.diff(ordered, axis=0, prepend=np.nan), axis=1) > 0
    starts[::EDGES_PER_PATH] = True
    paths = np.split(elbows[order].reshape(-1, 2), 4 * np.flatnonzero(starts))[1:]
    return LineCollection(
        paths, colors=ordered[starts, :4], linewidths=ordered[starts, 4], joinstyle="miter"
    )


def _label_tips(axes: Axes, tree: Tree, edge: float, mirrored: bool, points: float) -> None:
    """Names in a column beside the axes, with a faint leader from each tip that ends short."""
    rows = np.arange(tree.n_tips)
    if not tree.is_ultrametric:
        axes.hlines(rows, tree.heights[tree.is_tip], edge, "#bbbbbb", ":", linewidth=0.4)
    axes.yaxis.set_ticks_position("left" if mirrored else "right")
    axes.set_yticks(rows, [literal(label) for label in tree.tip_labels], fontsize=points)
    axes.tick_params(axis="y", length=0, pad=1)
