"""Everything that a picture of one clustered set of trees needs."""

import numpy as np
import xarray as xr

from simstudy.compare.clusters import cluster


def overview(
    distances: xr.DataArray, k: int | None, method: str, max_k: int, bootstraps: int, seed: int
) -> xr.Dataset:
    """The result of `cluster`, with the `distance` and a hierarchy cut into as many clusters.

    The hierarchy gives `linkage`, each tree's `branch`, and that branch's bootstrap `support`.
    """
    found = cluster(distances, k, method, max_k=max_k, bootstraps=0, seed=seed)
    hierarchy = cluster(distances, int(found.k), "hierarchical", bootstraps=bootstraps, seed=seed)
    return found.assign(
        distance=distances,
        linkage=hierarchy.linkage,
        branch=hierarchy.cluster,
        support=hierarchy.get("support", hierarchy.cluster * np.nan),
    ).drop_attrs(deep=False)
