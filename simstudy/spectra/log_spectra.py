"""The logarithms of a forest's eigenvalues, from which profiles and distances are made."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import check_number
from simstudy.core.jit import kernel
from simstudy.spectra.density import silverman
from simstudy.spectra.solving import NO_MATRIX, Spectra, solve
from simstudy.trees.forest import Trees, as_forest

PAPER_BANDWIDTH = 0.1
NO_EIGENVALUES = "a single node has no eigenvalues"
NOT_POSITIVE = "an eigenvalue is not positive, through zero or negative lengths"
NO_SPREAD = "the eigenvalues are all equal"


class LogSpectra(NamedTuple):
    """Tree i has `logs[offsets[i]:offsets[i + 1]]`, ascending, each standing for `counts` many.

    Counts are 1, except in the histogram that stands in for a very large tree's spectrum. Where a
    tree has no profile, its `bandwidths` entry is NaN and `reasons` says why.
    """

    offsets: np.ndarray
    logs: np.ndarray
    counts: np.ndarray
    bandwidths: np.ndarray
    reasons: np.ndarray

    def to_texts(self) -> np.ndarray:
        """Each tree's part as one string, which a study can hold without padding."""
        pairs = np.split(np.column_stack([self.logs, self.counts]), self.offsets[1:-1])
        packed = [np.append(width, own).astype("<f8") for width, own in zip(self.bandwidths, pairs)]
        texts = [
            f"{base64.b64encode(own).decode()} {why}" for own, why in zip(packed, self.reasons)
        ]
        return np.array(texts, object)

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> "LogSpectra":
        """The inverse of `to_texts`. An empty text is a tree that was not measured."""
        encoded, _, reasons = zip(*(text.partition(" ") for text in texts))
        packed = [
            np.frombuffer(base64.b64decode(own), "<f8") if own else [np.nan] for own in encoded
        ]
        logs, counts = np.concatenate([own[1:] for own in packed]).reshape(-1, 2).T.copy()
        offsets = np.cumsum([0, *(len(own) // 2 for own in packed)])
        return cls(
            offsets, logs, counts, np.array([own[0] for own in packed]), np.array(reasons, object)
        )


def log_spectra(
    trees: Trees, normalized: bool = False, bandwidth: float | None = None
) -> LogSpectra:
    """Each tree's log eigenvalues, with the bandwidth of its profile. See `profiles`."""
    if bandwidth is not None:
        check_number("bandwidth", bandwidth, least=1e-12, most=1e3)
    return take_logs(solve(as_forest(trees), normalized), normalized, bandwidth)


def take_logs(spectra: Spectra, normalized: bool, bandwidth: float | None = None) -> LogSpectra:
    offsets, values, counts = spectra
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log1p(values) if normalized else np.log(values)
    rule = rule_of_thumb(offsets, logs, counts, bool(normalized))
    if bandwidth is not None or not normalized:
        rule[:] = bandwidth or PAPER_BANDWIDTH
    # The padding gives a last tree without eigenvalues something to look up.
    least, least_log = (np.append(each, 0)[offsets[:-1]] for each in (values, logs))
    reasons = np.full(rule.size, "", object)
    reasons[np.isnan(rule)] = NO_SPREAD
    reasons[~np.isfinite(least_log)] = NOT_POSITIVE
    reasons[np.isnan(least)] = NO_MATRIX
    reasons[offsets[1:] == offsets[:-1]] = NO_EIGENVALUES
    rule[reasons != ""] = np.nan
    return LogSpectra(offsets, logs, counts, rule, reasons)


@kernel
def rule_of_thumb(
    offsets: np.ndarray, logs: np.ndarray, counts: np.ndarray, normalized: bool
) -> np.ndarray:
    bandwidths = np.empty(offsets.size - 1)
    for tree in range(bandwidths.size):
        own = slice(offsets[tree], offsets[tree + 1])
        exists = offsets[tree + 1] > offsets[tree] and logs[offsets[tree]] > -np.inf
        bandwidths[tree] = silverman(logs[own], counts[own], normalized) if exists else np.nan
    return bandwidths
