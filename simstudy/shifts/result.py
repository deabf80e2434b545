"""What every detector returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import xarray as xr

Variable: TypeAlias = tuple[tuple[str, ...], Any, dict[str, str]]


def variable(meaning: str, values: Any, *dims: str) -> Variable:
    """One piece of evidence, in the form from which xarray builds a variable."""
    return dims, values, {"long_name": meaning}


@dataclass(frozen=True, eq=False)
class Shifts:
    """The shifts found in one tree.

    Attributes:
        n_shifts: how many.
        regime: the regime of the edge above each node, in step with `tree.parent`. The root is
            in regime 0. None if the method only counts shifts.
        variables: the contents of `evidence`, as `xarray.Dataset` takes them.
        method: the detector's name.
        warning: why the result is not to be trusted, or "".
    """

    n_shifts: int
    regime: np.ndarray | None = field(default=None, repr=False)
    variables: Mapping[str, Any] = field(default_factory=dict, repr=False)
    method: str = ""
    warning: str = ""

    @cached_property
    def evidence(self) -> "xr.Dataset":
        """The method's own results. Each variable's `long_name` gives its meaning."""
        import xarray as xr

        return xr.Dataset(self.variables)
