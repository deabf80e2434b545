"""Counting the replicates on which a step raised an error."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from simstudy.core.errors import SimstudyError


class StudyError(SimstudyError):
    """A step failed on every replicate. `results` holds whatever else was measured."""

    def __init__(self, message: str, results: xr.Dataset | None = None) -> None:
        super().__init__(message)
        self.results = results


class Failures(NamedTuple):
    step: str
    failed: int
    replicates: int
    commonest_message: str

    @classmethod
    def among(cls, step: str, messages: Iterable[np.ndarray], replicates: int) -> "Failures":
        counts = Counter(message for part in messages for message in part if message)
        return cls(
            step, counts.total(), replicates, max(counts, key=counts.__getitem__, default="")
        )

    @property
    def is_total(self) -> bool:
        return self.failed == self.replicates

    def __str__(self) -> str:
        share = "every one" if self.is_total else f"{self.failed:,}"
        return (
            f"{self.step} failed on {share} of {self.replicates:,} replicates: "
            f"{self.commonest_message}"
        )


def refuse_total_failure(failures: Iterable[Failures], results: xr.Dataset | None) -> None:
    if total := [str(each) for each in failures if each.is_total]:
        raise StudyError("\n".join(total), results) from None
