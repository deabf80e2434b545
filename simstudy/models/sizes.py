"""The tip count of a birth-death tree of given age: a geometric count per founding lineage."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from simstudy.core import limits
from simstudy.core.jit import kernel
from simstudy.models.streams import Streams


class TipLaw(NamedTuple):
    """The law of the count, given that it lies from `least` to `most`."""

    founders: int
    stop_chance: float
    least: int
    most: float

    @property
    def acceptance(self) -> float:
        """The chance that a tree falls within the bounds."""
        return self._between(self.founders, self.least, self.most)

    @property
    def mean(self) -> float:
        # Weighting each count by itself gives the law of one more founder, shifted by one.
        weighted = self._between(self.founders + 1, self.least + 1, self.most + 1)
        return self.founders / self.stop_chance * weighted / self.acceptance

    def draw(self, streams: Streams) -> np.ndarray:
        """One count per stream."""
        beyond = _exceeds(self.founders, self.stop_chance, self.most)
        tails = beyond + streams.uniforms() * self.acceptance
        tips = _invert(tails, self.founders, self.stop_chance, self.least, float(self.most))
        limits.TIPS.check(tips.max(), f"With {self.mean:,.0f} tips expected, the model drew")
        return tips

    def draw_discards(self, streams: Streams) -> np.ndarray:
        """How many trees outside the bounds would have come before each one within them."""
        with np.errstate(divide="ignore"):
            return (np.log(streams.uniforms()) / np.log1p(-self.acceptance)).astype(np.int64)

    def _between(self, founders: int, least: int, most: float) -> float:
        reached = _exceeds(founders, self.stop_chance, least - 1)
        return max(reached - _exceeds(founders, self.stop_chance, most), 0.0)


@register_jitable
def _exceeds(founders: int, stop_chance: float, tips: float) -> float:
    """The chance of more than `tips` tips: of fewer than `founders` stops in as many trials."""
    if tips < founders:
        return 1.0
    if tips == math.inf or stop_chance == 1:
        return 0.0
    term, total = math.exp(tips * math.log1p(-stop_chance)), 0.0
    for stops in range(founders):
        total += term
        term *= (tips - stops) / (stops + 1) * stop_chance / (1 - stop_chance)
    return min(total, 1.0)


@kernel
def _invert(
    tails: np.ndarray, founders: int, stop_chance: float, least: int, most: float
) -> np.ndarray:
    """The least counts that are exceeded with no more than these chances."""
    tips = np.empty(tails.size, np.int64)
    # No uniform draw is small enough to reach further than this.
    highest = int(min(most, least + 50 / stop_chance))
    for tree in range(tails.size):
        low, high = least, highest
        while low < high:
            middle = (low + high) // 2
            if _exceeds(founders, stop_chance, float(middle)) > tails[tree]:
                low = middle + 1
            else:
                high = middle
        tips[tree] = low
    return tips
