"""Single passes over one tree. Nodes are in preorder, so a parent precedes its children."""

import numpy as np

from simstudy.core.jit import kernel

# Tip heights may differ by this share of the tree's height: room for a dated tree rounded to a
# few decimals, and far below any real difference in sampling time.
ULTRAMETRIC_TOLERANCE = 5e-3
# Rounding moves many tips a little. A tip that stands out from all the others may do so only by
# this share of its own branch, or by this share of the tree's height.
LONE_TIP_TOLERANCE, NEGLIGIBLE = 0.025, 1e-5


@kernel
def is_tip(parent: np.ndarray, node: int) -> bool:
    return node + 1 == parent.size or parent[node + 1] != node


@kernel
def heights(parent: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Each node's distance from the root. The root edge does not count."""
    height = np.zeros(parent.size)
    for node in range(1, parent.size):
        height[node] = height[parent[node]] + length[node]
    return height


@kernel
def clade_sizes(parent: np.ndarray) -> np.ndarray:
    """The nodes in each clade, its top included: the clade of u is the slice u : u + size[u]."""
    size = np.ones(parent.size, np.int64)
    for node in range(parent.size - 1, 0, -1):
        size[parent[node]] += size[node]
    return size


@kernel
def tip_counts(parent: np.ndarray) -> np.ndarray:
    """The tips in each node's clade."""
    tips = np.zeros(parent.size, np.int64)
    for node in range(parent.size - 1, -1, -1):
        tips[node] = max(tips[node], 1)
        if node:
            tips[parent[node]] += tips[node]
    return tips


@kernel
def height_spread(parent: np.ndarray, height: np.ndarray) -> float:
    """The gap between the highest and the lowest tip, as a share of the highest."""
    lowest, highest = np.inf, -np.inf
    for node in range(parent.size):
        if is_tip(parent, node):
            lowest = min(lowest, height[node])
            highest = max(highest, height[node])
    return (highest - lowest) / abs(highest) if highest != lowest else 0.0


@kernel
def is_ultrametric(parent: np.ndarray, height: np.ndarray) -> bool:
    """Whether the tips are level, up to the rounding of a published tree."""
    spread = height_spread(parent, height)
    if not NEGLIGIBLE < spread <= ULTRAMETRIC_TOLERANCE:
        return spread <= NEGLIGIBLE
    for sign in (1.0, -1.0):
        outermost, first, second, last = 0, -np.inf, -np.inf, np.inf
        for node in range(parent.size):
            if is_tip(parent, node):
                level = sign * height[node]
                second, last = max(second, min(first, level)), min(last, level)
                if level > first:
                    outermost, first = node, level
        branch = height[outermost] - height[parent[outermost]]
        if first - second > max(2 * (second - last), LONE_TIP_TOLERANCE * branch):
            return False
    return True


@kernel
def preorder(parent: np.ndarray, root: int) -> np.ndarray:
    """The nodes below `root` in preorder, from parents in any order. Siblings keep their order."""
    last_child = np.full(parent.size, -1, np.int64)
    earlier_sibling = np.full(parent.size, -1, np.int64)
    for node in range(parent.size):
        if node != root and parent[node] >= 0:
            earlier_sibling[node] = last_child[parent[node]]
            last_child[parent[node]] = node
    order = np.empty(parent.size, np.int64)
    pending = np.empty(parent.size, np.int64)
    pending[0] = root
    waiting, visited = 1, 0
    while waiting:
        waiting -= 1
        order[visited] = pending[waiting]
        child = last_child[order[visited]]
        visited += 1
        while child >= 0:
            pending[waiting] = child
            waiting += 1
            child = earlier_sibling[child]
    return order[:visited]
