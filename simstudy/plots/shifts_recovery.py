"""Figures that compare shift detectors. Each takes performance measures along `method_name`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator

from simstudy.plots.style import GREY, MARKERS, color, letter_panels, literal, panels


def recovered_against_true(recovered: xr.Dataset) -> Figure:
    """A panel for each `condition`, of each method's mean count along `true_count`."""
    figure, axes = panels(1, recovered.sizes["condition"], height=3.8, sharey=True)
    true, methods = recovered.true_count.values, recovered.method_name.values
    for panel, condition in zip(axes[0], recovered.condition.values):
        panel.plot(true, true, "--", color=GREY, linewidth=0.9, label="truth")
        for index, method in enumerate(methods):
            means = recovered.sel(condition=condition, method_name=method)
            nudge = 0.3 * (index / len(methods) - 0.4)
            panel.errorbar(true + nudge, means.estimate, means.mcse, **_look(index, method))
        panel.set(xlabel="True number of shifts", title=f"Shifts in {literal(condition)}")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0, 0].set_ylabel("Mean number recovered ± MCSE")
    _compress_large_counts(axes[0, 0], max(true.max(), 1), recovered.estimate.max().item())
    letter_panels(*axes[0])
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def measures_by_method(measures: Mapping[str, xr.Dataset]) -> Figure:
    """A panel for each measure, with a row for each method and a mark for each `condition`."""
    columns = min(3, len(measures))
    methods = next(iter(measures.values())).method_name.values
    rows = -(-len(measures) // columns)
    figure, axes = panels(rows, columns, height=1.1 + 0.25 * len(methods), sharey=True)
    for panel, (label, measure) in zip(axes.flat, measures.items()):
        conditions = measure.condition.values
        for index, condition in enumerate(conditions):
            values = measure.sel(condition=condition)
            places = np.arange(len(methods)) + 0.5 * ((index + 0.5) / len(conditions) - 0.5)
            look = _look(index, f"Shifts in {condition}") | {"linestyle": ""}
            panel.errorbar(values.estimate, places, xerr=values.mcse, **look)
        if abs(measure.estimate).max() > 20:
            panel.set_xscale("symlog", linthresh=3, linscale=0.7)
            panel.xaxis.set_major_locator(FixedLocator([-10, -3, 0, 3, 10, 30, 100, 300, 1000]))
            panel.xaxis.set_major_formatter("{x:g}")
            panel.minorticks_off()
        panel.set_xlabel(label)
        panel.axvline(0, color=GREY, linewidth=0.6, zorder=1)
        panel.grid(axis="y", color="#eeeeee")
    axes[0, 0].set_yticks(range(len(methods)), map(literal, methods))
    axes[0, 0].set_ylim(len(methods) - 0.5, -0.5)
    letter_panels(*axes.flat)
    legend = axes[0, 0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, title="Bars: ± MCSE")
    return figure


def time_against_size(tips: xr.DataArray, seconds: xr.DataArray) -> Figure:
    """Each method's CPU time on each tree."""
    figure, axes = panels(height=3.2, width=5.2)
    for index, method in enumerate(seconds.method_name.values):
        look = _look(index, method) | {"linestyle": "", "markersize": 2.5, "mew": 0}
        times = seconds.sel(method_name=method).transpose(*tips.dims)
        axes[0, 0].plot(tips.values.ravel(), times.values.ravel(), **look)
    axes[0, 0].set(xlabel="Tips", ylabel="CPU seconds per tree", yscale="log")
    figure.legend(loc="outside right center", markerscale=2)
    return figure


def _look(index: int, label: object) -> dict[str, Any]:
    marker = MARKERS[index % len(MARKERS)]
    return {"color": color(index), "marker": marker, "linewidth": 1, "label": literal(label)}


def _compress_large_counts(panel: Axes, most_true: int, most_found: float) -> None:
    """Keep the range of the truth legible beside a method that finds hundreds of shifts."""
    if most_found > 2 * most_true:
        panel.set_yscale("symlog", linthresh=most_true, linscale=2.5)
        linear = MaxNLocator(5, integer=True).tick_values(0, most_true)
        large = [tick for tick in (30, 100, 300, 1000, 3000) if tick > 2 * most_true]
        ticks = [*(tick for tick in linear if tick <= most_true), *large]
        limits = panel.get_ylim()
        panel.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.minorticks_off()
        panel.set_ylim(top=1.3 * limits[1])
        panel.set_ylabel(f"{panel.get_ylabel()}\n(logarithmic above {most_true})")
    panel.set_ylim(bottom=-0.04 * most_true)
