"""Complete a reconstructed tree with the lineages that died out.

Given the reconstructed tree, side lineages leave each of its edges at twice the speciation rate,
and those are kept that leave no living descendant. So each is run forward, and dropped as soon as
one descendant reaches the present. This holds whatever the tree was conditioned on.
"""

import numpy as np

from simstudy.core import limits
from simstudy.core.jit import kernel
from simstudy.models.streams import Streams, exponential
from simstudy.models.timeline import Timeline
from simstudy.trees.forest import Forest
from simstudy.trees.traversal import is_tip

# Three clocks, which all run from the present backwards: age, and the integral of each rate.
AGE, BIRTHS, DEATHS = range(3)


def add_extinct_lineages(
    trees: Forest, timeline: Timeline, streams: Streams, expected_tips: float, stem: bool
) -> Forest:
    """The complete trees behind reconstructed ones, whose root edges must reach their origins."""
    totals = [np.append(0, np.cumsum(rate)) for rate in (timeline.births, timeline.deaths)]
    clocks = np.array([timeline.edges, *totals])
    offsets = np.zeros(len(trees) + 1, np.int64)
    room = int(2.5 * expected_tips * len(trees)) + 1000
    parent, length = np.empty(room, np.int32), np.empty(room)
    done = 0
    while True:
        arrays = trees.offsets, trees.parent, trees.length
        done = _complete_trees(*arrays, clocks, streams.states, done, offsets, parent, length)
        if done == len(trees):
            break
        limits.TIPS.check(
            (parent.size - offsets[done]) / 2,
            f"With {expected_tips:,.0f} tips expected, the model drew over",
        )
        parent, length = np.resize(parent, 2 * parent.size), np.resize(length, 2 * length.size)
    if not stem:
        length[offsets[:-1]] = 0
    return Forest(offsets, parent[: offsets[-1]], length[: offsets[-1]], notes=trees.notes)


@kernel
def _complete_trees(
    offsets: np.ndarray,
    parents: np.ndarray,
    lengths: np.ndarray,
    clocks: np.ndarray,
    states: np.ndarray,
    first: int,
    new_offsets: np.ndarray,
    new_parents: np.ndarray,
    new_lengths: np.ndarray,
) -> int:
    """Complete the trees from `first` on. Return the first for which there is no room."""
    # A stack of the lineages that wait while a daughter is followed: each one's latest node, the
    # birth clock there and at its end, and the age at which it ends.
    waiting = np.empty((new_parents.size // 2 + 1, 4))
    for tree in range(first, offsets.size - 1):
        start, stop, at = offsets[tree], offsets[tree + 1], new_offsets[tree]
        # On a copy of the state, a tree that is started again comes out the same.
        state = states[tree].copy()
        size = _complete(
            parents[start:stop],
            lengths[start:stop],
            clocks,
            state,
            waiting,
            new_parents[at:],
            new_lengths[at:],
        )
        if size < 0:
            return tree
        new_offsets[tree + 1] = at + size
        for word in range(state.size):
            states[tree, word] = state[word]
    return offsets.size - 1


@kernel(inline="always")
def _locate(clocks: np.ndarray, clock: int, reading: float) -> tuple[int, float]:
    """The cell in which a clock shows this reading, and how far into it."""
    cell, span = 0, clocks.shape[1] - 1
    while span > 1:
        half = span // 2
        cell += half * (clocks[clock, cell + half] < reading)
        span -= half
    return cell, (reading - clocks[clock, cell]) / (clocks[clock, cell + 1] - clocks[clock, cell])


@kernel(inline="always")
def _read(clocks: np.ndarray, clock: int, cell: int, part: float) -> float:
    return clocks[clock, cell] + part * (clocks[clock, cell + 1] - clocks[clock, cell])


@kernel
def _complete(
    parent: np.ndarray,
    length: np.ndarray,
    clocks: np.ndarray,
    state: np.ndarray,
    waiting: np.ndarray,
    new_parent: np.ndarray,
    new_age: np.ndarray,
) -> int:
    """Write one complete tree. Return its node count, or -1 if it does not fit."""
    age, births = np.zeros(parent.size), np.zeros(parent.size)
    for node in range(parent.size - 1, -1, -1):
        if not is_tip(parent, node):
            age[node] = age[node + 1] + length[node + 1]
            cell, part = _locate(clocks, AGE, age[node])
            births[node] = _read(clocks, BIRTHS, cell, part)
    origin = age[0] + length[0]
    cell, part = _locate(clocks, AGE, origin)
    births_at_origin = _read(clocks, BIRTHS, cell, part) if length[0] else births[0]

    renumbered = np.empty(parent.size, np.int64)
    size = 0
    for node in range(parent.size):
        above = renumbered[parent[node]] if node else -1
        now = births[parent[node]] if node else births_at_origin
        last, end = births[node], age[node]
        depth = kept = 0
        while True:
            # Each waiting lineage has a node behind it and a tip to come.
            if size + depth + 1 >= new_parent.size:
                return -1
            now -= exponential(state) * (1.0 if depth else 0.5)
            if now <= last:
                new_parent[size], new_age[size] = above, end
                size += 1
                if not depth:
                    break
                depth -= 1
                above, now = int(waiting[depth, 0]), waiting[depth, 1]
                last, end = waiting[depth, 2], waiting[depth, 3]
                continue
            cell, part = _locate(clocks, BIRTHS, now)
            death = _read(clocks, DEATHS, cell, part) - exponential(state)
            if death > 0:
                kept = kept if depth else size
                new_parent[size], new_age[size] = above, _read(clocks, AGE, cell, part)
                waiting[depth, 0], waiting[depth, 1] = size, now
                waiting[depth, 2], waiting[depth, 3] = last, end
                above = size
                size += 1
                depth += 1
                cell, part = _locate(clocks, DEATHS, death)
                last, end = _read(clocks, BIRTHS, cell, part), _read(clocks, AGE, cell, part)
            elif depth:
                # This daughter lives, so the whole side lineage is dropped.
                size, depth = kept, 0
                above, now, last, end = new_parent[kept], waiting[0, 1], births[node], age[node]
        renumbered[node] = size - 1

    for node in range(size - 1, -1, -1):
        new_age[node] = (new_age[new_parent[node]] if node else origin) - new_age[node]
    return size
