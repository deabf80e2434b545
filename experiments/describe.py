"""Statistics and spectral profiles of the user's own trees, or of a model's."""

from collections import Counter
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from simstudy import spectra, stats
from simstudy.core.errors import InputError, check_number
from simstudy.models import ModelLike
from simstudy.plots.descriptions import profiles_figure, statistics_figure
from simstudy.study import Batched, Runner, TreeFiles, performance, read_tree_files
from simstudy.study.tree_files import pooled
from simstudy.trees import Forest

PREFIXES = ("", "normalized_")
# What the terminal and the figure show, if more than `MOST_SHOWN` statistics were measured.
HEADLINES = (
    *("tips", "crown_age", "total_length", "gamma", "colless", "cherries"),
    *(
        "mean_pairwise_distance",
        "beta",
        "principal_eigenvalue",
        "asymmetry",
        "peakedness",
        "eigengap",
    ),
)
MOST_SHOWN = len(HEADLINES)


def measure(
    run: Runner,
    trees: TreeFiles | None = None,
    model: ModelLike | None = None,
    replicates: int = 100,
    missing_length: float | None = None,
    statistics: Any = None,
    normalize: Literal[False, True, "yule", "size"] = False,
    profiles: bool = True,
    bandwidth: float | None = None,
    normalized_bandwidth: float | None = None,
) -> xr.Dataset:
    if trees and model:
        raise InputError("Both trees and model are set. Choose one of them.")
    bandwidths = dict(zip(PREFIXES, (bandwidth, normalized_bandwidth))) if profiles else {}
    for prefix, width in bandwidths.items():
        check_number(f"{prefix}bandwidth", 1 if width is None else width, above=0)
    chosen = statistics if isinstance(statistics, list | tuple) else [statistics or "all"]
    names = stats.resolve([each for each in chosen if isinstance(each, str)] or "tips")
    functions = [each for each in chosen if not isinstance(each, str)]
    source, origins = (model, {}) if model else pooled(read_tree_files(trees, missing_length))

    built_in = Batched(partial(described, names=names, normalize=normalize, bandwidths=bandwidths))
    results = run(source, replicates, measures=[built_in, *functions], title="Trees")
    results = results.rename(replicate="tree").assign_coords(origins)
    for prefix in bandwidths:
        results = with_common_grid(results, prefix)
    return results


def described(
    trees: Forest, names: list[str], normalize: bool | str, bandwidths: dict[str, float | None]
) -> xr.Dataset:
    with spectra.reusing_spectra():
        found = stats.statistics(trees, names, normalize)
        for prefix, bandwidth in bandwidths.items():
            own = spectra.own_profiles(trees, bool(prefix), bandwidth)
            found = found.assign({f"{prefix}own_{name}": own[name].variable for name in own})
    return found


def with_common_grid(results: xr.Dataset, prefix: str) -> xr.Dataset:
    """Replace each tree's own form of a profile by its values on one grid for all trees."""
    own = {
        name: name.partition("own_")[2]
        for name in map(str, results)
        if name.startswith(f"{prefix}own_profile")
    }
    profile = spectra.on_common_grid(xr.Dataset({new: results[old] for old, new in own.items()}))
    parts = {
        f"{prefix}profile": profile.reset_coords(drop=True).rename(
            log_eigenvalue=f"{prefix}log_eigenvalue"
        ),
        f"{prefix}profile_bandwidth": profile.bandwidth.variable,
        f"{prefix}profile_reason": profile.reason.variable,
    }
    return results.drop_vars(own).assign(parts)


def per_tree(results: xr.Dataset) -> list[str]:
    return [str(name) for name, values in results.items() if values.dims == ("tree",)]


def shown(results: xr.Dataset) -> xr.Dataset:
    """The statistics for a first look: the user's own, and the best known of ours."""
    names = [name for name in per_tree(results) if results[name].dtype != object]
    names = [name for name in names if not name.endswith("profile_bandwidth")]
    if len(names) > MOST_SHOWN:
        own = [name for name in names if name not in stats.STATISTICS]
        names = [*own, *(name for name in HEADLINES if name in names)] or names
    return results[names[:MOST_SHOWN]]


def groups(results: xr.Dataset) -> np.ndarray:
    return (
        results.file.values
        if "file" in results.coords
        else np.full(results.sizes["tree"], "simulated")
    )


def summarize(results: xr.Dataset) -> pd.DataFrame:
    table = results[per_tree(results)].to_dataframe()
    texts = [name for name in per_tree(results) if results[name].dtype == object]
    first = [name for name in ("file", "position", "name") if name in results.coords]
    return table[first + [name for name in per_tree(results) if name not in texts] + texts]


def report(results: xr.Dataset) -> list[str | pd.DataFrame]:
    values, group = shown(results).to_dataarray("statistic"), groups(results)
    names = list(dict.fromkeys(group))
    masks = (
        {name: group == name for name in names} if len(names) <= 5 else {"all files": slice(None)}
    )
    means = {
        name: performance.formatted(performance.mean(values.isel(tree=mask), "tree"), ".4g").values
        for name, mask in masks.items()
    }
    count = results.sizes["tree"]
    title = f"Mean ± standard error of {count:,} trees:" if count > 1 else "One tree:"
    parts: list[str | pd.DataFrame] = [title, pd.DataFrame(means, values.statistic.to_index())]
    reasons = Counter(
        part.partition(": ")[2]
        for text in results.reason.values
        if text
        for part in text.split("; ")
    )
    if reasons:
        lines = [
            f"  {reason}: {trees:,} of {count:,} trees" for reason, trees in reasons.most_common(8)
        ]
        parts.append("\n".join(["Some statistics are undefined; see the column `reason`.", *lines]))
    return parts


def figures(results: xr.Dataset) -> dict[str, Figure]:
    drawn = {}
    if "profile" in results:
        drawn["profiles"] = profiles_figure(
            results.profile, results.normalized_profile, groups(results)
        )
    comparable = shown(results).to_dataarray("statistic").count("tree") > 1
    if comparable.any():
        names = list(comparable.statistic.values[comparable])
        drawn["statistics"] = statistics_figure(results[names], groups(results))
    return drawn
