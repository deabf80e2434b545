"""Solve the spectra of trees, on all available threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from simstudy.core import limits
from simstudy.core.errors import InputError
from simstudy.core.jit import kernel
from simstudy.core.threads import map_threads
from simstudy.spectra.counting import (
    ADJACENCY,
    LAPLACIAN,
    NORMALIZED,
    STANDARD,
    Matrix,
    build_matrix,
    count_below,
    for_another_thread,
)
from simstudy.spectra.histogram import histogram
from simstudy.spectra.search import eigenvalue_range, starting_points
from simstudy.trees.forest import Forest
from simstudy.trees.tree import Tree, read_only

Result = TypeVar("Result")

# Above this, a histogram of the spectrum stands in for its eigenvalues.
MOST_NODES_SOLVED = 20_000
# Nodes x eigenvalues in one task for a thread: about a tenth of a second.
TASK_WORK = 25_000_000
NO_MATRIX = "a node's distances to all others do not sum to a positive number"

_reused: ContextVar[dict[tuple[int, int], tuple[Forest, "Spectra"]] | None] = ContextVar(
    "reused_spectra", default=None
)


class Spectra(NamedTuple):
    """Tree i has `values[offsets[i]:offsets[i + 1]]`, ascending, each standing for `counts` many.

    A normalised spectrum holds its eigenvalues less 1. A matrix that does not exist gives NaN.
    """

    offsets: np.ndarray
    values: np.ndarray
    counts: np.ndarray


def eigenvalues(tree: Tree, normalized: bool = False) -> np.ndarray:
    """The N - 1 eigenvalues of the modified graph Laplacian besides its one zero, descending.

    With `normalized`, those of the Laplacian divided by its diagonal. They are all NaN if that
    diagonal is not positive, as when every length is zero.
    """
    return _whole_spectrum(tree, distance_kind(normalized), True) + bool(normalized)


def adjacency_spectrum(tree: Tree, weighted: bool = True) -> np.ndarray:
    """All N eigenvalues of the adjacency matrix, descending."""
    return _whole_spectrum(tree, ADJACENCY, weighted)


def laplacian_spectrum(tree: Tree, weighted: bool = True) -> np.ndarray:
    """All N eigenvalues of the ordinary graph Laplacian, descending."""
    return _whole_spectrum(tree, LAPLACIAN, weighted)


def distance_kind(normalized: bool) -> int:
    return int(NORMALIZED if normalized else STANDARD)


def edge_weights(trees: Tree | Forest, weighted: bool) -> np.ndarray:
    return trees.length if weighted else read_only(np.ones(trees.length.size), np.float64)


def check_one_tree(tree: Tree) -> None:
    if not isinstance(tree, Tree):
        raise InputError(f"Expected one Tree, such as trees[0], not a {type(tree).__name__}.")


def _whole_spectrum(tree: Tree, kind: int, weighted: bool) -> np.ndarray:
    check_one_tree(tree)
    length = edge_weights(tree, weighted)
    if tree.n_nodes**2 <= TASK_WORK:
        return _solve_trees(read_only([0, tree.n_nodes], np.int64), tree.parent, length, kind)[::-1]
    limits.SPECTRUM_TIPS.check(tree.n_tips, "The tree has")
    return _solve_in_parts(build_matrix(tree.parent, length, kind))[::-1]


@kernel
def _solve_trees(
    offsets: np.ndarray, parent: np.ndarray, length: np.ndarray, kind: int
) -> np.ndarray:
    values = np.empty(offsets[-1] - offsets[0])
    done = np.int64(0)
    for tree in range(offsets.size - 1):
        nodes = slice(offsets[tree], offsets[tree + 1])
        matrix = build_matrix(parent[nodes], length[nodes], kind)
        own = values[done : done + matrix.size]
        own[:] = np.nan
        if matrix.highest > 0:
            eigenvalue_range(matrix, starting_points(matrix), done - done, own)
        for rank in range(own.size):
            own[rank] *= matrix.unit
        done += matrix.size
    return values[:done]


def _solve_in_parts(matrix: Matrix) -> np.ndarray:
    """One tree's spectrum, cut at some of its starting points into tasks for threads."""
    values = np.full(matrix.size, np.nan)
    if not matrix.highest > 0:
        return values
    points = starting_points(matrix)
    cuts = [*range(0, points.size - 1, max(TASK_WORK // matrix.size, 512)), points.size - 1]
    ranks = np.maximum.accumulate(count_below(matrix, points[cuts])[0]).astype(int).tolist()

    def solve(part: int) -> None:
        own_points, first = points[cuts[part] : cuts[part + 1] + 1], ranks[part]
        eigenvalue_range(
            for_another_thread(matrix), own_points, first, values[first : ranks[part + 1]]
        )

    map_threads(solve, range(len(cuts) - 1), "Eigenvalues")
    return values * matrix.unit


def map_runs(
    function: Callable[[np.ndarray], Result], offsets: np.ndarray, work: np.ndarray, title: str
) -> list[Result]:
    """Apply a function to the offsets of runs of trees. A tree with a task's work goes alone."""
    cuts = np.flatnonzero(np.diff((np.cumsum(work) - work) // TASK_WORK) | (work[1:] >= TASK_WORK))
    bounds = pairwise([0, *(cuts + 1).tolist(), work.size])
    return map_threads(function, [offsets[first : last + 1] for first, last in bounds], title)


@contextmanager
def reusing_spectra() -> Iterator[None]:
    """Within this block, each spectrum of a `Forest` is solved once, however often it is used."""
    token = _reused.set({})
    try:
        yield
    finally:
        _reused.reset(token)


def solve(forest: Forest, normalized: bool) -> Spectra:
    """Every tree's spectrum of the distance Laplacian, or for a very large tree its histogram."""
    kind = distance_kind(normalized)
    reused = _reused.get()
    if reused is not None and (id(forest), kind) in reused:
        return reused[id(forest), kind][1]

    def solve_run(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = np.diff(offsets) - 1
        if sizes.size != 1 or (sizes[0] + 1) ** 2 <= TASK_WORK:
            values = _solve_trees(offsets, forest.parent, forest.length, kind)
            return sizes, values, np.ones(values.size)
        nodes = slice(*offsets)
        matrix = build_matrix(forest.parent[nodes], forest.length[nodes], kind)
        if sizes[0] < MOST_NODES_SOLVED or not matrix.highest > 0:
            return sizes, _solve_in_parts(matrix), np.ones(matrix.size)
        values, counts = histogram(matrix)
        return np.array([values.size]), values * matrix.unit, counts

    runs = map_runs(solve_run, forest.offsets, forest.n_nodes * (forest.n_nodes + 200), "Spectra")
    sizes, values, counts = map(np.concatenate, zip(*runs))
    spectra = Spectra(np.append(0, np.cumsum(sizes)), values, counts)
    if reused is not None:
        # Holding the forest keeps its id from being reused.
        reused[id(forest), kind] = forest, spectra
    return spectra
