"""Spectra the slow way, from whole matrices."""

import numpy as np
import scipy.linalg


def distance_laplacian(tree, normalized=False):
    distances = np.zeros((tree.n_nodes, tree.n_nodes))
    for node in range(1, tree.n_nodes):
        row = distances[tree.parent[node], :node] + tree.length[node]
        distances[node, :node] = distances[:node, node] = row
    totals = distances.sum(axis=1)
    matrix = np.diag(totals) - distances
    return matrix / np.sqrt(np.outer(totals, totals)) if normalized else matrix


def dense_eigenvalues(tree, normalized=False):
    values = scipy.linalg.eigvalsh(distance_laplacian(tree, normalized))[::-1]
    return np.delete(values, np.abs(values).argmin())


def adjacency(tree, weighted):
    matrix = np.zeros((tree.n_nodes, tree.n_nodes))
    matrix[np.arange(1, tree.n_nodes), tree.parent[1:]] = tree.length[1:] if weighted else 1
    return matrix + matrix.T


def laplacian(tree, weighted):
    matrix = adjacency(tree, weighted)
    return np.diag(matrix.sum(axis=1)) - matrix
