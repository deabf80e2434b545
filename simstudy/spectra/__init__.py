"""Spectra of a tree's distance Laplacian, adjacency matrix and Laplacian, without the matrices."""

from simstudy.spectra.density import on_common_grid, own_profiles, profiles
from simstudy.spectra.graph import (
    eigenvector_centrality,
    graph_extremes,
    max_eigenvector_centrality,
)
from simstudy.spectra.solving import log_spectra, reusing_spectra, solve_spectra
from simstudy.spectra.summary import SUMMARIES, summaries
from simstudy.spectra.whole import adjacency_spectrum, eigenvalues, laplacian_spectrum

__all__ = [
    "SUMMARIES",
    "adjacency_spectrum",
    "eigenvalues",
    "eigenvector_centrality",
    "graph_extremes",
    "laplacian_spectrum",
    "log_spectra",
    "max_eigenvector_centrality",
    "on_common_grid",
    "own_profiles",
    "profiles",
    "reusing_spectra",
    "solve_spectra",
    "summaries",
]
