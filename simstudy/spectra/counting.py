"""Count a tree matrix's eigenvalues below x in one pass over the nodes, without the matrix.

Eliminating the nodes from the tips upward factorises `matrix - x` with no fill-in. By Sylvester's
law of inertia the signs of the pivots give the count, and their product is the characteristic
polynomial. docs/spectra.md has the recurrences.
"""

import math
from typing import Any

import numpy as np

from simstudy.core.jit import kernel
from simstudy.spectra.lanes import WIDTH, copysign, load, off_zero, split_exponent, store
from simstudy.spectra.matrix import (
    CHILDREN,
    COUNTS,
    LAPLACIAN,
    MANTISSAS,
    NORMALIZED,
    POINTS,
    POWERS,
    SIBLINGS,
    STANDARD,
    TARGET,
    ZEROS,
    Matrix,
)

# Eight pivots this small still multiply without underflow.
LEAST_PIVOT = 1e-36


@kernel
def _count_standard(matrix: Matrix) -> None:
    """A node's last child is the step before it, and hands over its sum undivided."""
    work, rows = matrix.work, matrix.rows
    x, zero = load(work, POINTS), load(work, ZEROS)
    signs, power, product, over, under = zero, zero, zero + 1, zero, zero + 1
    root, constant = matrix.weight.size - 1, 0.0
    for step in range(root):
        weight, total = matrix.weight[step], matrix.diagonal[step]
        if rows[step, CHILDREN] == ZEROS:
            under = (total + 2 * weight - x) + LEAST_PIVOT
            over = load(work, rows[step, SIBLINGS]) * under + 1
            signs += copysign(1, under)
            constant += 0.5
        else:
            own = total - x
            share, bare = own * over + under, own * under
            under = (bare + 2 * weight * share) + LEAST_PIVOT * under
            over = load(work, rows[step, SIBLINGS]) * under + share
            signs += copysign(1, own) - copysign(1, bare * under) * (-1.0 if weight < 0 else 1.0)
            constant += weight < 0
        if rows[step + 1, CHILDREN] == ZEROS or step % 8 == 7:
            product *= under
            over, under = over / under, zero + 1
            store(work, rows[step, TARGET], over)
        if step % 8 == 7:
            product, exponent = split_exponent(product)
            power += exponent

    own = matrix.diagonal[root] - x
    share = own * over + under
    signs += copysign(1, own) - copysign(1, own * under * share)
    _store_answers(work, constant - signs * 0.5, product * share, power)


@kernel
def _count_normalized(matrix: Matrix) -> None:
    """As the standard count, but vectors need not sum to zero, which borders the matrix.

    The border takes the sums b and c beside the standard count's a. `minor` is a c + b^2, carried
    along because near a clade's pole it is the small difference of two huge terms.
    """
    work, rows = matrix.work, matrix.rows
    x, zero = load(work, POINTS), load(work, ZEROS)
    signs, power, product = zero, zero, zero + 1
    a = b = c = minor = zero
    root, constant = matrix.weight.size - 1, 0.0
    for step in range(root):
        weight, own = matrix.weight[step], x * -matrix.diagonal[step]
        # A smaller pivot would swamp the sums of twin clades with round-off.
        least = 1e-14 * abs(weight) + LEAST_PIVOT
        if rows[step, CHILDREN] == ZEROS:
            pivot = off_zero(own + 2 * weight, least)
            a = 1 / pivot
            b, c, minor = a * weight, a * -(weight * weight), zero
            signs += copysign(1, pivot)
            constant += 0.5
        else:
            share = own * a + 1
            pivot = off_zero(own + 2 * weight * share, least)
            inverse = 1 / pivot
            minor, pull = c + own * minor, own * b
            b = pull + weight * share
            c = own * c + weight * (minor + minor - pull - b)
            a, b, c, minor = share * inverse, b * inverse, c * inverse, minor * inverse
            signs += copysign(1, own) - copysign(1, own * pivot) * (-1.0 if weight < 0 else 1.0)
            constant += weight < 0
        row = rows[step, SIBLINGS]
        if row != ZEROS:
            old_a, old_b, old_c = load(work, row), load(work, row + 1), load(work, row + 2)
            minor = minor + load(work, row + 3) + a * old_c + c * old_a + (b + b) * old_b
            a, b, c = a + old_a, b + old_b, c + old_c
        if rows[step + 1, CHILDREN] == ZEROS:
            row = rows[step, TARGET]
            store(work, row, a)
            store(work, row + 1, b)
            store(work, row + 2, c)
            store(work, row + 3, minor)
        product *= pivot
        if step % 8 == 7:
            product, exponent = split_exponent(product)
            power += exponent

    own = x * -matrix.diagonal[root]
    pivot, last = own * a + 1, own * (1 - 2 * b + minor) + c
    # The border adds the last pivot, and with it the eigenvalue that is dropped, here at -1.
    signs += copysign(1, own) - copysign(1, own * pivot) + copysign(1, last * pivot)
    signs += copysign(1, x + 1)
    _store_answers(work, constant - signs * 0.5, product * last / off_zero(x + 1, 1e-16), power)


@kernel
def _count_graph_matrix(matrix: Matrix) -> None:
    work, rows, laplacian = matrix.work, matrix.rows, matrix.kind == LAPLACIAN
    x, zero = load(work, POINTS), load(work, ZEROS)
    signs, power, product = zero, zero, zero + 1
    root = matrix.weight.size - 1
    for step in range(root + 1):
        weight = matrix.weight[step]
        rest = load(work, rows[step, CHILDREN]) - x
        # Leaving the edge out of `rest` spares the Laplacian's small eigenvalues any cancellation.
        pivot = off_zero(rest + weight if laplacian else rest, LEAST_PIVOT)
        if step < root:
            passed = weight * (rest if laplacian else zero - weight) / pivot
            store(work, rows[step, TARGET], load(work, rows[step, SIBLINGS]) + passed)
        signs += copysign(1, pivot)
        product *= pivot
        if step % 8 == 7:
            product, exponent = split_exponent(product)
            power += exponent
    _store_answers(work, (matrix.size - signs) * 0.5, product, power)


@kernel(inline="always")
def _store_answers(work: np.ndarray, counts: Any, mantissas: Any, powers: Any) -> None:
    store(work, COUNTS, counts)
    store(work, MANTISSAS, mantissas)
    store(work, POWERS, powers)


@kernel
def count_lanes(matrix: Matrix) -> None:
    """Fill the rows of answers in `matrix.work` for the x in its row of points."""
    if matrix.kind == STANDARD:
        _count_standard(matrix)
    elif matrix.kind == NORMALIZED:
        _count_normalized(matrix)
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
