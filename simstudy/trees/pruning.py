"""The passes over a forest behind `operations`. Masks have one entry per node."""

import numpy as np

from simstudy.core.jit import kernel
from simstudy.trees.forest import Forest
from simstudy.trees.traversal import ULTRAMETRIC_TOLERANCE, heights, is_tip


def random_tips(forest: Forest, counts: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """A mask of `counts` tips per tree, all sets equally likely, from one uniform per tip."""
    return _random_tips(forest.offsets, forest.parent, forest.n_tips, counts, uniforms)


@kernel
def _random_tips(
    offsets: np.ndarray,
    parents: np.ndarray,
    tips: np.ndarray,
    counts: np.ndarray,
    uniforms: np.ndarray,
) -> np.ndarray:
    chosen = np.zeros(parents.size, np.bool_)
    used = 0
    for tree in range(tips.size):
        parent = parents[offsets[tree] : offsets[tree + 1]]
        wanted, left = counts[tree], tips[tree]
        for node in range(parent.size):
            if is_tip(parent, node):
                taken = uniforms[used] * left < wanted
                chosen[offsets[tree] + node] = taken
                wanted -= taken
                left -= 1
                used += 1
    return chosen


@kernel
def spanned(
    offsets: np.ndarray,
    parent: np.ndarray,
    length: np.ndarray,
    has_lengths: np.ndarray,
    kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of the trees that join the kept tips, and the old position of each node."""
    live_children = np.zeros(parent.size, np.int32)
    total = 0
    for tree in range(offsets.size - 1):
        root = offsets[tree]
        for node in range(offsets[tree + 1] - 1, root - 1, -1):
            total += kept[node] or live_children[node] > 1
            if node > root:
                live_children[root + parent[node]] += kept[node] or live_children[node] > 0

    new_offsets = np.zeros(offsets.size, np.int64)
    new_parent, new_length = np.empty(total, np.int32), np.empty(total)
    nodes = np.empty(total, np.int64)
    # The nearest node that stays, at or above each node, and the distance up to it.
    anchor, slack = np.empty(parent.size, np.int32), np.empty(parent.size)
    size = 0
    for tree in range(offsets.size - 1):
        root = offsets[tree]
        for node in range(root, offsets[tree + 1]):
            above = root + parent[node]
            anchor[node] = anchor[above] if node > root else -1
            slack[node] = length[node] + (slack[above] if node > root else 0.0)
            if kept[node] or live_children[node] > 1:
                new_parent[size], nodes[size] = anchor[node], node
                new_length[size] = slack[node] if has_lengths[tree] else 1.0 * (anchor[node] >= 0)
                anchor[node], slack[node] = size - new_offsets[tree], 0.0
                size += 1
        new_offsets[tree + 1] = size
    return new_offsets, new_parent, new_length, nodes


@kernel
def tree_heights(offsets: np.ndarray, parents: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each tree's greatest distance from the root to a tip."""
    highest = np.full(offsets.size - 1, -np.inf)
    for tree in range(highest.size):
        parent = parents[offsets[tree] : offsets[tree + 1]]
        height = heights(parent, lengths[offsets[tree] : offsets[tree + 1]])
        for node in range(parent.size):
            if is_tip(parent, node):
                highest[tree] = max(highest[tree], height[node])
    return highest


@kernel
def living_tips(
    offsets: np.ndarray, parents: np.ndarray, lengths: np.ndarray, tolerance: float
) -> np.ndarray:
    """A mask of the tips level with their tree's highest. NaN takes the tolerance from the tree."""
    living = np.zeros(parents.size, np.bool_)
    highest = tree_heights(offsets, parents, lengths)
    for tree in range(highest.size):
        start, stop = offsets[tree], offsets[tree + 1]
        parent, length = parents[start:stop], lengths[start:stop]
        share = _rounding(length) if np.isnan(tolerance) else tolerance
        lowest = highest[tree] - share * abs(highest[tree])
        height = heights(parent, length)
        for node in range(parent.size):
            living[start + node] = is_tip(parent, node) and height[node] >= lowest
    return living


@kernel
def _rounding(length: np.ndarray) -> float:
    """How far the digits of the lengths let level tips differ, as a share of the height."""
    most_digits, digits = 12, 1
    for node in range(1, length.size):
        if length[node] == 0:
            continue
        leading = np.floor(np.log10(abs(length[node])))
        while digits < most_digits:
            scaled = length[node] * 10.0 ** (digits - 1 - leading)
            if abs(scaled - np.rint(scaled)) <= 1e-15 * abs(scaled):
                break
            digits += 1
        if digits == most_digits:
            break
    return min(10.0 ** (2 - digits), ULTRAMETRIC_TOLERANCE)
