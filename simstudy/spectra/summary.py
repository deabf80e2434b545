"""Single numbers that summarise a tree's spectrum or its profile."""

from collections.abc import Sequence

import numpy as np

from simstudy.core.errors import check_choice
from simstudy.core.jit import kernel
from simstudy.spectra.density import ROUND_OFF, central_moments, peak, peakedness, silverman
from simstudy.spectra.graph import ranked_eigenvalue
from simstudy.spectra.log_spectra import NO_EIGENVALUES, NO_SPREAD, take_logs
from simstudy.spectra.solving import NO_MATRIX, distance_kind, map_runs, solve
from simstudy.trees.forest import Forest

NAMES = (
    "principal_eigenvalue",
    "asymmetry",
    "eigengap",
    "peakedness",
    "profile_skewness",
    "profile_kurtosis",
    "profile_mode",
)
PRINCIPAL, ASYMMETRY, EIGENGAP, PEAKEDNESS, SKEWNESS, KURTOSIS, MODE = range(len(NAMES))


def summaries(
    forest: Forest, normalized: bool = False, names: Sequence[str] | None = None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each summary's value for every tree, and the reason for any NaN among a tree's values."""
    names = NAMES if names is None else names
    for name in names:
        check_choice("summary", name, NAMES)
    reasons = np.full(len(forest), NO_SPREAD, object)
    table = np.full((len(NAMES), len(forest)), np.nan)
    if set(names) - {"principal_eigenvalue"}:
        spectra = solve(forest, normalized)
        offsets, logs, counts, bandwidths, no_profile = take_logs(spectra, normalized)
        reasons[no_profile != ""] = no_profile[no_profile != ""]
        wanted = np.array([name in names for name in NAMES])

        def summarize(trees: np.ndarray) -> None:
            arrays = spectra.values, logs, counts, bandwidths
            _summarize(trees[:-1], offsets, *arrays, bool(normalized), wanted, table)

        map_runs(summarize, np.arange(len(forest) + 1), 100 * np.diff(offsets), "Summaries")
    if "principal_eigenvalue" in names:
        # It has a search of its own, so that its last digits do not depend on what else is asked.
        largest = ranked_eigenvalue(forest, forest.length, distance_kind(normalized), largest=True)
        table[PRINCIPAL] = largest + bool(normalized)
        reasons[np.isnan(largest)] = NO_MATRIX
    reasons[forest.n_nodes == 1] = NO_EIGENVALUES
    values = {name: table[NAMES.index(name)] for name in names}
    reasons[np.isfinite(list(values.values())).all(axis=0)] = ""
    return values, reasons


@kernel
def _eigengap(values: np.ndarray, counts: np.ndarray) -> float:
    """The number of eigenvalues above the widest gap. Of gaps that tie, the highest counts."""
    widest = 0.0
    for at in range(1, values.size):
        widest = max(widest, values[at] - values[at - 1])
    noise = ROUND_OFF * max(values[-1], -values[0])
    above = 0.0
    for at in range(values.size - 1, 0, -1):
        above += counts[at]
        if values[at] - values[at - 1] >= widest - noise > 0:
            return above
    return np.nan


@kernel
def _summarize(
    trees: np.ndarray,
    offsets: np.ndarray,
    all_values: np.ndarray,
    all_logs: np.ndarray,
    all_counts: np.ndarray,
    bandwidths: np.ndarray,
    normalized: bool,
    wanted: np.ndarray,
    table: np.ndarray,
) -> None:
    for tree in trees:
        own = slice(offsets[tree], offsets[tree + 1])
        values, logs, counts = all_values[own], all_logs[own], all_counts[own]
        if not values.size:
            continue
        table[EIGENGAP, tree] = _eigengap(values, counts)
        if table[EIGENGAP, tree] > 0:
            _, second, third, _ = central_moments(values, counts)
            table[ASYMMETRY, tree] = third / second**1.5
        bandwidth = bandwidths[tree]
        if not bandwidth > 0:
            continue
        # Smoothing adds the kernel's variance, and leaves the higher cumulants as they are.
        _, second, third, fourth = central_moments(logs, counts)
        variance = second + bandwidth**2
        table[SKEWNESS, tree] = third / variance**1.5
        table[KURTOSIS, tree] = (fourth - 3 * second**2) / variance**2
        if wanted[MODE]:
            _, mode = peak(logs, counts, bandwidth, logs[0], bandwidth / 4096)
            table[MODE, tree] = mode
        rule = silverman(logs, counts, normalized)
        if wanted[PEAKEDNESS] and rule > 0:
            table[PEAKEDNESS, tree] = peakedness(logs, counts, rule)
