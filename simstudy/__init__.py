"""Simulation studies of phylogenetic tree shape."""

import lazy_loader

# Names load on first use, so that `simstudy --help` does not wait for numba and xarray.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
