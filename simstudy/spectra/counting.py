"""Count a tree matrix's eigenvalues below x in one pass over the nodes, without the matrix.

Eliminating the nodes from the tips upward factorises `matrix - x` with no fill-in. By Sylvester's
law of inertia the signs of the pivots give the count, and their product is the characteristic
polynomial. docs/spectra.md has the recurrences.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.jit import kernel
from simstudy.spectra.lanes import (
    WIDTH,
    copysign,
    load,
    off_zero,
    split_exponent,
    store,
    zero_rows,
)
from simstudy.trees.traversal import clade_sizes

# The distance Laplacian, its normalised form minus the identity (whose eigenvalues crowd towards
# 0, where floats are dense), and the two matrices of the tree as a graph. numba would compile a
# kernel once more for each plain integer that it is given.
STANDARD, NORMALIZED, ADJACENCY, LAPLACIAN = np.arange(4)

# Rows of the work array: the x to count at, the answers, and then the sums of pending clades.
# Sums, and the zeros that stand for an empty one, take `SUM_ROWS` rows each.
POINTS, COUNTS, MANTISSAS, POWERS, ZEROS, FIRST_SUM = 0, 1, 2, 3, 4, 8
SUM_ROWS = 4
# Eight pivots this small still multiply without underflow.
LEAST_PIVOT = 1e-36


class Matrix(NamedTuple):
    """One matrix of one tree, as steps in order of elimination. The root comes last.

    Attributes:
        kind: which matrix.
        size: the number of eigenvalues. The distance Laplacians' one zero is left out.
        unit: multiplies an eigenvalue of these steps to give one of the tree as it came.
        lowest, highest: bounds on the eigenvalues. NaN if the matrix does not exist.
        weight: the edge above each step's node.
        diagonal: the sum of its distances to all nodes (for the distance Laplacians).
        rows: where in `work` each step finds the sum over its children and the sum over its
            earlier siblings, and where it leaves the new sum.
        work: scratch space, so one `Matrix` serves one thread.
    """

    kind: int
    size: int
    unit: float
    lowest: float
    highest: float
    weight: np.ndarray
    diagonal: np.ndarray
    rows: np.ndarray
    work: np.ndarray


@kernel
def _schedule(parent: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's step, and each step's rows. Largest clades go first, so few sums are pending."""
    nodes = parent.size
    step, row = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    rows = np.empty((nodes, 3), np.uint8)
    step[0], row[0] = nodes - 1, FIRST_SUM
    for node in range(nodes):
        rows[step[node], 0] = row[node] if size[node] > 1 else ZEROS
        if size[node] == 1:
            continue
        largest = child = node + 1
        while child < node + size[node]:
            largest = child if size[child] > size[largest] else largest
            child += size[child]
        done = step[node] - size[node] + size[largest]
        step[largest], row[largest] = done, row[node]
        rows[done, 1], rows[done, 2] = ZEROS, row[node]
        child = node + 1
        while child < node + size[node]:
            if child != largest:
                done += size[child]
                step[child], row[child] = done, row[node] + SUM_ROWS
                rows[done, 1], rows[done, 2] = row[node], row[node]
            child += size[child]
    return step, rows


@kernel
def new_work(nodes: int) -> np.ndarray:
    """Scratch space: a sum for each of at most log2(nodes) + 1 pending clades."""
    return zero_rows(FIRST_SUM + SUM_ROWS * int(math.log2(nodes) + 2))


@kernel
def build_matrix(parent: np.ndarray, length: np.ndarray, kind: int) -> Matrix:
    """Lay out one tree for `count_lanes`, scaled so that the unit of length plays no part."""
    nodes = parent.size
    size = clade_sizes(parent)
    step, rows = _schedule(parent, size)
    unit, signed = 0.0, False
    for node in range(1, nodes):
        unit = max(unit, abs(length[node]))
        signed |= length[node] < 0
    flat = unit == 0
    unit = 1.0 if flat else unit
    weight = np.zeros(nodes)
    for node in range(1, nodes):
        weight[step[node]] = length[node] / unit

    # Row sums of the matrix of distances or of edges, as they are and with no length negative.
    diagonal, reach = np.zeros(nodes), np.zeros(nodes)
    for node in range(1, nodes):
        edge = weight[step[node]]
        if kind <= NORMALIZED:
            diagonal[-1] += edge * size[node]
            reach[-1] += abs(edge) * size[node]
        else:
            reach[step[node]] += abs(edge)
            reach[step[parent[node]]] += abs(edge)
    if kind <= NORMALIZED:
        for node in range(1, nodes):
            here, above, change = step[node], step[parent[node]], nodes - 2 * size[node]
            diagonal[here] = diagonal[above] + weight[here] * change
            reach[here] = reach[above] + abs(weight[here]) * change
    scale, imbalance = 1.0, 1.0
    for here in range(nodes):
        scale = max(scale, reach[here])
        exists = diagonal[here] > 1e-12 * reach[here]
        imbalance = max(imbalance, reach[here] / diagonal[here]) if exists else np.inf
    for here in range(nodes):
        weight[here] /= scale
        diagonal[here] /= scale

    # Gershgorin's bounds, with a margin that also keeps bisection off round numbers.
    highest = 1.0137 * (imbalance if kind == NORMALIZED else 1 if kind == ADJACENCY else 2)
    highest = highest if highest < np.inf and (kind > NORMALIZED or not flat) else np.nan
    lowest = -highest if signed or kind == ADJACENCY else 0.0
    unit = 1.0 if kind == NORMALIZED else unit * scale
    count = nodes - 1 if kind <= NORMALIZED else nodes
    return Matrix(kind, count, unit, lowest, highest, weight, diagonal, rows, new_work(nodes))


@kernel(inline="always")
def _load_clades(work: np.ndarray, row: int) -> tuple[Any, Any, Any, Any]:
    """The sums a, b and c of the normalised recurrence, and a c + b^2."""
    return load(work, row), load(work, row + 1), load(work, row + 2), load(work, row + 3)


@kernel(inline="always")
def _add_clade(work: np.ndarray, siblings: int, target: int, clade: tuple[Any, ...]) -> None:
    """Carrying a c + b^2 along spares it the cancellation of huge terms near a clade's pole."""
    a, b, c, minor = clade
    old_a, old_b, old_c, old_minor = _load_clades(work, siblings)
    store(work, target, old_a + a)
    store(work, target + 1, old_b + b)
    store(work, target + 2, old_c + c)
    store(work, target + 3, old_minor + minor + a * old_c + c * old_a + (b + b) * old_b)


@kernel
def _count_distance_laplacian(matrix: Matrix) -> None:
    work, rows, normalized = matrix.work, matrix.rows, matrix.kind == NORMALIZED
    x, zero = load(work, POINTS), load(work, ZEROS)
    signs, power, product = zero, zero, zero + 1
    root, negative_edges = matrix.weight.size - 1, 0
    for step in range(root):
        children, siblings, target = rows[step, 0], rows[step, 1], rows[step, 2]
        weight, total = matrix.weight[step], matrix.diagonal[step]
        own = x * -total if normalized else total - x
        # A smaller pivot would swamp the sums of twin clades with round-off.
        least = 1e-14 * abs(weight) + LEAST_PIVOT
        if children == ZEROS:
            # What the other branch comes to at a tip.
            pivot = off_zero(own + 2 * weight, least)
            inverse = 1 / pivot
            if normalized:
                b = weight * inverse
                _add_clade(work, siblings, target, (inverse, b, b * -weight, zero))
            else:
                store(work, target, load(work, siblings) + inverse)
            signs += copysign(1, pivot) - 1
        else:
            share = own * load(work, children) + 1
            pivot = off_zero(own + 2 * weight * share, least)
            inverse = 1 / pivot
            if normalized:
                _, b, c, minor = _load_clades(work, children)
                minor, pull = c + own * minor, own * b
                b = pull + weight * share
                c = own * c + weight * (minor + minor - pull - b)
                clade = share * inverse, b * inverse, c * inverse, minor * inverse
                _add_clade(work, siblings, target, clade)
            else:
                store(work, target, load(work, siblings) + share * inverse)
            signs += copysign(1, own) - copysign(1, own * pivot) * (-1.0 if weight < 0 else 1.0)
            negative_edges += weight < 0
        product *= pivot
        if step % 8 == 7:
            product, exponent = split_exponent(product)
            power += exponent

    own = x * -matrix.diagonal[root] if normalized else matrix.diagonal[root] - x
    pivot = off_zero(own * load(work, rows[root, 0]) + 1, LEAST_PIVOT)
    signs += copysign(1, own) - copysign(1, own * pivot)
    if normalized:
        # Vectors need not sum to zero here. That adds one pivot, and the dropped eigenvalue at -1.
        _, b, c, minor = _load_clades(work, rows[root, 0])
        last = own * (1 - 2 * b + minor) + c
        signs += copysign(1, last * pivot) + copysign(1, x + 1)
        pivot = last / off_zero(x + 1, 1e-16)
    store(work, COUNTS, negative_edges - signs * 0.5)
    store(work, MANTISSAS, product * pivot)
    store(work, POWERS, power)


@kernel
def _count_graph_matrix(matrix: Matrix) -> None:
    work, rows, laplacian = matrix.work, matrix.rows, matrix.kind == LAPLACIAN
    x, zero = load(work, POINTS), load(work, ZEROS)
    signs, power, product = zero, zero, zero + 1
    root = matrix.weight.size - 1
    for step in range(root + 1):
        weight = matrix.weight[step]
        rest = load(work, rows[step, 0]) - x
        # Leaving the edge out of `rest` spares the Laplacian's small eigenvalues any cancellation.
        pivot = off_zero(rest + weight if laplacian else rest, LEAST_PIVOT)
        if step < root:
            passed = weight * (rest if laplacian else zero - weight) / pivot
            store(work, rows[step, 2], load(work, rows[step, 1]) + passed)
        signs += copysign(1, pivot)
        product *= pivot
        if step % 8 == 7:
            product, exponent = split_exponent(product)
            power += exponent
    store(work, COUNTS, (matrix.size - signs) * 0.5)
    store(work, MANTISSAS, product)
    store(work, POWERS, power)


@kernel
def count_lanes(matrix: Matrix) -> None:
    """Fill the rows of answers in `matrix.work` for the x in its row of points."""
    if matrix.kind <= NORMALIZED:
        _count_distance_laplacian(matrix)
    else:
        _count_graph_matrix(matrix)


@kernel
def log_polynomial(work: np.ndarray, lane: int) -> float:
    """ln |characteristic polynomial| at one of the last points counted, up to a constant."""
    return math.log(abs(work[MANTISSAS, lane]) + 1e-320) + work[POWERS, lane] * math.log(2)


@kernel
def count_below(matrix: Matrix, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of eigenvalues below each point, and `log_polynomial` there."""
    counts, logs = np.empty(points.size), np.empty(points.size)
    for first in range(0, points.size, WIDTH):
        for lane in range(WIDTH):
            matrix.work[POINTS, lane] = points[min(first + lane, points.size - 1)]
        count_lanes(matrix)
        for lane in range(min(WIDTH, points.size - first)):
            counts[first + lane] = matrix.work[COUNTS, lane]
            logs[first + lane] = log_polynomial(matrix.work, lane)
    return counts, logs


def for_another_thread(matrix: Matrix) -> Matrix:
    return matrix._replace(work=new_work(matrix.weight.size))
