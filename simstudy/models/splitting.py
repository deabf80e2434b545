"""Draw tree shapes from the root down, by a rule for how a clade's tips divide."""

import numpy as np

from simstudy.core.jit import kernel
from simstudy.models.streams import exponential, random_bits, uniform


@kernel
def ranks(states: np.ndarray, tips: int, parameter: float, lone_tip: np.ndarray) -> np.ndarray:
    """For each stream, a number per pair of neighbouring tips: higher for an older node.

    With `lone_tip` chances, splits follow Aldous' rule and `parameter` is beta. Without, they
    follow Kirkpatrick and Slatkin's and it is the bias. Every order of the nodes that fits the
    shape is equally likely.
    """
    rank = np.empty((states.shape[0], tips - 1))
    # A stack of clades yet to split: the first node, the node count and the rank above.
    firsts, counts, ceilings = np.empty(tips, np.int64), np.empty(tips, np.int64), np.empty(tips)
    for tree in range(states.shape[0]):
        state = states[tree]
        firsts[0], counts[0], ceilings[0] = 0, tips - 1, 0.0
        depth = 1
        while depth:
            depth -= 1
            first, nodes = firsts[depth], counts[depth]
            # The logarithm of the largest of `nodes` uniforms below the ceiling.
            top = np.nextafter(ceilings[depth] - exponential(state) / nodes, -np.inf)
            if nodes == 1:
                left = 0
            elif lone_tip.size:
                left = _beta_split(state, nodes + 1, parameter, lone_tip[nodes + 1]) - 1
            else:
                left = _binomial(state, nodes - 1, parameter)
            rank[tree, first + left] = top
            firsts[depth], counts[depth], ceilings[depth] = first, left, top
            depth += left > 0
            right = nodes - 1 - left
            firsts[depth], counts[depth], ceilings[depth] = first + left + 1, right, top
            depth += right > 0
    return rank


@kernel
def lone_tip_chances(beta: float, tips: int) -> np.ndarray:
    """Entry n is the chance that a clade of n tips puts exactly one on its first side."""
    chances = np.ones(tips + 1)
    per_tip = 0.5
    for size in range(2, tips):
        per_tip *= (size + beta) / (size + 2 * beta + 2)
        per_tip /= 1 + 2 * per_tip
        chances[size + 1] = (size + 1) * per_tip
    return chances


@kernel
def _beta_split(state: np.ndarray, tips: int, beta: float, chance: float) -> int:
    """The tips on the first side. Walking in from an end costs only the smaller side's size."""
    draw = uniform(state)
    left = min(draw, 1 - draw) - chance
    side = 1
    while left > 0 and side < tips // 2:
        chance *= (beta + side + 1) * (tips - side) / ((side + 1) * (beta + tips - side))
        left -= chance
        side += 1
    return side if draw < 0.5 else tips - side


@kernel
def _binomial(state: np.ndarray, trials: int, chance: float) -> int:
    """Compare every trial's uniform with `chance` one binary digit at a time, 64 at once."""
    if trials * min(chance, 1 - chance) < trials >> 6:
        return _rare_binomial(state, trials, chance)
    successes = 0
    while trials:
        decided = 0
        for done in range(0, trials, 64):
            decided += _ones(random_bits(state) >> np.uint64(max(done + 64 - trials, 0)))
        trials -= decided
        chance *= 2
        if chance >= 1:
            chance -= 1
            successes += decided
    return successes


@kernel
def _rare_binomial(state: np.ndarray, trials: int, chance: float) -> int:
    """Leap from one rare outcome to the next, so that a lopsided tree still takes linear time."""
    rate = -np.log1p(-min(chance, 1 - chance))
    rare, used = -1, 0.0
    while used <= trials:
        rare += 1
        used += np.floor(exponential(state) / rate) + 1
    return rare if chance < 0.5 else trials - rare


@kernel
def _ones(bits: np.uint64) -> int:
    """The count of set bits. LLVM compiles this pattern to one instruction."""
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + ((bits >> np.uint64(2)) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))
