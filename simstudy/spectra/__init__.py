"""Spectra of trees by counting eigenvalues, their density profiles, and summaries of both."""

from simstudy.spectra.graph import (
    eigenvector_centrality,
    graph_extremes,
    max_eigenvector_centrality,
)
from simstudy.spectra.log_spectra import LogSpectra, log_spectra
from simstudy.spectra.profile import profiles, profiles_of
from simstudy.spectra.solving import (
    adjacency_spectrum,
    eigenvalues,
    laplacian_spectrum,
    reusing_spectra,
)
from simstudy.spectra.summary import summaries

__all__ = [
    "LogSpectra",
    "adjacency_spectrum",
    "eigenvalues",
    "eigenvector_centrality",
    "graph_extremes",
    "laplacian_spectrum",
    "log_spectra",
    "max_eigenvector_centrality",
    "profiles",
    "profiles_of",
    "reusing_spectra",
    "summaries",
]
