"""Figures that explain profiles and centralities on single trees."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from simstudy.plots.profiles import draw_profiles
from simstudy.plots.style import GREY, color, letter_panels, literal, panels
from simstudy.plots.tree_drawing import draw_tree
from simstudy.trees import Tree


def pipeline_figure(example: xr.Dataset) -> Figure:
    """A tree, its ranked eigenvalues and their profile."""
    figure, axes = panels(1, 3, height=2.3)
    drawing, ranked, smoothed = axes.flat
    draw_tree(drawing, Tree.from_newick(example.newick.item()), tip_labels=True)
    values = example.eigenvalue.values
    ranked.plot(np.arange(1, values.size + 1), values, "o")
    ranked.set(xlabel="Rank", ylabel="Eigenvalue", ylim=(0, None), xticks=range(1, values.size, 2))
    draw_profiles(smoothed, example.profile, color=color(0))
    smoothed.plot(np.log(values), np.zeros(values.size), "|", color="black", markersize=8)
    smoothed.set_xlim(np.log(values[-1]) - 0.5, np.log(values[0]) + 0.5)
    for panel, title in zip(axes.flat, ("Tree", "Laplacian spectrum", "Profile")):
        panel.set_title(title)
    letter_panels(*axes.flat)
    return figure


def contrasts_figure(contrasts: Sequence[xr.Dataset]) -> Figure:
    """A row for each set of one or two trees, beside their profiles."""
    figure, axes = panels(len(contrasts), 3, height=1.75, width_ratios=[1, 1, 1.6])
    for (*drawings, curves), trees in zip(axes, contrasts):
        for drawing, name, shade in zip(drawings, trees.tree.values, (color(0), GREY)):
            draw_tree(drawing, Tree.from_newick(trees.newick.sel(tree=name).item()), shade)
            drawing.set_title(name.capitalize(), color=shade)
            draw_profiles(curves, trees.profile.sel(tree=name), color=shade)
        for unused in drawings[trees.sizes["tree"] :]:
            unused.set_axis_off()
        shown = trees.log_eigenvalue[trees.profile.max("tree") > 1e-3]
        curves.set_xlim(shown.min().item(), shown.max().item())
    letter_panels(*axes[:, 0])
    return figure


def centralities_figure(example: xr.Dataset) -> Figure:
    """One tree three times, with a centrality written at each node."""
    tree = Tree.from_newick(example.newick.item())
    figure, axes = panels(1, 3, height=2.5)
    shown = {
        "Betweenness": example.betweenness,
        "Farness (1 / closeness)": 1 / example.closeness,
        "Eigenvector centrality": example.eigenvector.round(2),
    }
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none"}
    for panel, (title, values) in zip(axes.flat, shown.items()):
        for x, y, tip, value in zip(*draw_tree(panel, tree, GREY), tree.is_tip, values.values):
            side = "left" if tip else "center"
            panel.text(x + 0.2 * tip, y, f"{value:.3g}", ha=side, va="center", size=7, bbox=box)
        panel.set(title=title, xlim=(-1, tree.heights.max() + 1.5))
    letter_panels(*axes.flat)
    return figure


def samples_figure(samples: xr.DataArray) -> Figure:
    """One tree of each model."""
    figure, axes = panels(1, samples.size, height=3.6)
    for index, (panel, sample) in enumerate(zip(axes.flat, samples)):
        draw_tree(panel, Tree.from_newick(sample.item()), color(index))
        panel.set_title(literal(sample.model.item()))
    letter_panels(*axes.flat)
    return figure
