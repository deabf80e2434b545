"""Single eigenvalues, and the leading eigenvector of the adjacency matrix, in linear time."""

import math
from collections.abc import Callable

import numpy as np

from simstudy.core.errors import check_choice
from simstudy.core.jit import kernel
from simstudy.spectra.counting import ADJACENCY, LAPLACIAN, build_matrix, count_below
from simstudy.spectra.search import FLOOR, eigenvalue
from simstudy.spectra.solving import check_one_tree, edge_weights, map_runs
from simstudy.trees.forest import Forest
from simstudy.trees.tree import Tree

KINDS = {"adjacency": int(ADJACENCY), "laplacian": int(LAPLACIAN)}
# Products of short branches give adjacency eigenvalues as small as one likes. Below this share of
# the largest, they count as zero.
LEAST_ADJACENCY = 1e-10
# The work of one search, per node, in the units of `map_runs`.
SEARCH_WORK = 50


def graph_extremes(
    forest: Forest,
    matrix: str,
    weighted: bool,
    which: str,
) -> np.ndarray:
    """Each tree's largest, or smallest positive, eigenvalue. NaN if it has no positive one."""
    check_choice("matrix", matrix, KINDS)
    check_choice("which", which, ("min", "max"))
    found = ranked_eigenvalue(forest, edge_weights(forest, weighted), KINDS[matrix], which == "max")
    return np.where(found > 0, found, np.nan)


def eigenvector_centrality(tree: Tree, weighted: bool = False) -> np.ndarray:
    """Each node's entry, without its sign, in the adjacency matrix's leading unit eigenvector."""
    check_one_tree(tree)
    return _leading_eigenvector(tree.parent, edge_weights(tree, weighted))


def max_eigenvector_centrality(forest: Forest, weighted: bool = False) -> np.ndarray:
    """Each tree's greatest `eigenvector_centrality`."""
    length = edge_weights(forest, weighted)
    return _per_tree(lambda offsets: _max_entries(offsets, forest.parent, length), forest)


def ranked_eigenvalue(forest: Forest, length: np.ndarray, kind: int, largest: bool) -> np.ndarray:
    """Each tree's largest eigenvalue of any kind of matrix, or else its smallest positive one."""
    return _per_tree(
        lambda offsets: _extremes(offsets, forest.parent, length, kind, largest), forest
    )


def _per_tree(function: Callable[[np.ndarray], np.ndarray], forest: Forest) -> np.ndarray:
    work = SEARCH_WORK * forest.n_nodes
    return np.concatenate(map_runs(function, forest.offsets, work, "Extreme eigenvalues"))


@kernel
def _extremes(
    offsets: np.ndarray, parent: np.ndarray, length: np.ndarray, kind: int, largest: bool
) -> np.ndarray:
    found = np.empty(offsets.size - 1)
    threshold = np.empty(1)
    for tree in range(found.size):
        nodes = slice(offsets[tree], offsets[tree + 1])
        matrix = build_matrix(parent[nodes], length[nodes], kind)
        found[tree] = np.nan
        if not (matrix.size and matrix.highest > 0):
            continue
        rank = matrix.size - 1
        if not largest:
            threshold[0] = FLOOR
            if kind == ADJACENCY:
                threshold[0] += LEAST_ADJACENCY * eigenvalue(matrix, rank)
            rank = int(count_below(matrix, threshold)[0][0])
        if rank < matrix.size:
            found[tree] = eigenvalue(matrix, rank) * matrix.unit
    return found


@kernel
def _leading_eigenvector(parent: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Inverse iteration from just above the largest eigenvalue.

    There the shifted matrix is positive definite, and its solves add only positive terms, so even
    the smallest entries are accurate. Signs of lengths change only the signs of entries.
    """
    nodes = parent.size
    matrix = build_matrix(parent, length, ADJACENCY)
    shift = eigenvalue(matrix, nodes - 1) * (1 + 2e-14)
    vector, pivot, ratio = np.empty(nodes), np.empty(nodes), np.empty(nodes)
    vector[:], pivot[:] = 1.0 if shift > 0 or nodes == 1 else np.nan, shift
    if not shift > 0:
        return vector
    for node in range(nodes - 1, -1, -1):
        pivot[node] = max(pivot[node], 1e-15 * shift)
        if node:
            weight = abs(length[node]) / matrix.unit
            ratio[node] = weight / pivot[node]
            pivot[parent[node]] -= weight * ratio[node]
    for _ in range(4):
        for node in range(nodes - 1, 0, -1):
            vector[parent[node]] += ratio[node] * vector[node]
        square = 0.0
        for node in range(nodes):
            vector[node] /= pivot[node]
            if node:
                vector[node] += ratio[node] * vector[parent[node]]
            square += vector[node] ** 2
        norm = math.sqrt(square)
        for node in range(nodes):
            vector[node] /= norm
    return vector


@kernel
def _max_entries(offsets: np.ndarray, parent: np.ndarray, length: np.ndarray) -> np.ndarray:
    found = np.empty(offsets.size - 1)
    for tree in range(found.size):
        nodes = slice(offsets[tree], offsets[tree + 1])
        found[tree] = _leading_eigenvector(parent[nodes], length[nodes]).max()
    return found
