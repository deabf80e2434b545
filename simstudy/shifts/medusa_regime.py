"""MEDUSA's regimes: the fit of a set of edges, and the worth of each way to cut or join it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simstudy.core.threads import map_threads
from simstudy.shifts.dated import DatedTree
from simstudy.shifts.medusa_fit import age_summary, fit, fit_slices

FITS_PER_CALL = 20_000
# A regime with more edges than this is joined to another through its `age_summary`.
MOST_EXACT_EDGES = 1000


class Cut(NamedTuple):
    """Where a regime starts: at a node, or at the older end of the stem above it."""

    node: int
    on_stem: bool


class Search(NamedTuple):
    """The tree and the settings that all regimes share."""

    tree: DatedTree
    pure_birth: bool
    sampling: float
    cuts: str

    @property
    def closed_form(self) -> bool:
        return self.pure_birth and self.sampling == 1

    def maximum(
        self, events: float, length: float, ages: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float, float]:
        """The highest log-likelihood, with its log speciation rate and net rate / speciation."""
        if not events:
            return 0.0, -math.inf, 1.0
        log_birth = math.log(events / length)
        if self.closed_form:
            return events * (log_birth - 1), log_birth, 1.0
        return fit(events, length, ages, weights, self.sampling, self.pure_birth, log_birth, 1.0)


class Regime:
    """A set of edges in preorder. It remembers its fits, so a step refits only what it changed."""

    def __init__(self, search: Search, edges: np.ndarray) -> None:
        tree = search.tree
        self.search, self.edges = search, edges
        self.is_inner = tree.end[edges] > edges + 1
        self.ages = tree.age[tree.parent[edges]]
        self.events = float(np.count_nonzero(self.is_inner))
        self.length = float(tree.length[edges].sum())
        self.log_likelihood, self.log_birth, self.net_share = search.maximum(
            self.events, self.length, self.ages, np.ones(edges.size)
        )

    def split(self, cut: Cut) -> tuple["Regime", "Regime"]:
        """The edges left above a cut, and those below it."""
        bounds = cut.node + (not cut.on_stem), self.search.tree.end[cut.node]
        start, stop = self.edges.searchsorted(bounds)
        above = np.concatenate([self.edges[:start], self.edges[stop:]])
        return Regime(self.search, above), Regime(self.search, self.edges[start:stop])

    def joined(self, other: "Regime") -> "Regime":
        return Regime(self.search, np.sort(np.concatenate([self.edges, other.edges])))

    def joining_loss(self, other: "Regime") -> float:
        """The fall in log-likelihood if the two shared their rates."""
        ages, weights = np.hstack([self._weighted_ages, other._weighted_ages])
        totals = self.events + other.events, self.length + other.length
        together = self.search.maximum(*totals, ages, weights)[0]
        return self.log_likelihood + other.log_likelihood - together

    @cached_property
    def _weighted_ages(self) -> np.ndarray:
        if self.search.closed_form:
            return np.empty((2, 0))
        if self.edges.size <= MOST_EXACT_EDGES:
            return np.array([self.ages, np.ones(self.edges.size)])
        knots, running = age_summary(self.ages)
        return np.array([knots, running[-1]])

    @cached_property
    def gains(self) -> np.ndarray:
        """The rise in log-likelihood from a cut at each edge's node, and on its stem."""
        search, tree, size = self.search, self.search.tree, self.edges.size
        starts = np.add.outer(np.arange(size), [1, 0]).ravel()
        stops = self.edges.searchsorted(tree.end[self.edges]).repeat(2)

        def sums(values: np.ndarray) -> np.ndarray:
            running = np.concatenate([[0.0], values.cumsum()])
            below = running[stops] - running[starts]
            return np.array([below, running[-1] - below])

        # Row 0 is the part below each cut, and row 1 the part above.
        events, lengths = sums(self.is_inner), sums(tree.length[self.edges])
        # A part without length would have an infinite rate.
        allowed = (lengths > 0).all(axis=0)
        allowed &= ((tree.source[self.edges] >= 0) & (stops[1::2] - starts[1::2] < size)).repeat(2)
        if search.pure_birth:
            allowed &= (events[1] > 0) & ((events[0] > 0) | ~self.is_inner.repeat(2))
        if search.cuts == "stem":
            allowed[::2] = False
        elif search.cuts == "node":
            allowed[1::2] &= ~self.is_inner

        maxima = np.zeros(events.shape)
        fitted = allowed & (events > 0)
        if fitted.any():
            above, cut = np.nonzero(fitted)
            maxima[fitted] = self._maxima(
                starts[cut], stops[cut], above == 1, events[fitted], lengths[fitted]
            )
        gains = np.where(allowed, maxima.sum(axis=0) - self.log_likelihood, -np.inf)
        return gains.reshape(size, 2)

    def _maxima(
        self,
        starts: np.ndarray,
        stops: np.ndarray,
        outside: np.ndarray,
        events: np.ndarray,
        lengths: np.ndarray,
    ) -> np.ndarray:
        if self.search.closed_form:
            return events * (np.log(events / lengths) - 1)
        model = self.search.sampling, self.search.pure_birth
        shared = self.ages, *age_summary(self.ages), *model, self.log_birth, self.net_share

        def fit_batch(first: int) -> np.ndarray:
            at = slice(first, first + FITS_PER_CALL)
            return fit_slices(starts[at], stops[at], outside[at], events[at], lengths[at], *shared)

        batches = range(0, events.size, FITS_PER_CALL)
        return np.concatenate(map_threads(fit_batch, batches, "MEDUSA: trying cuts"))
