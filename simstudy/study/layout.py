"""Put checkpointed blocks together into a labelled dataset, finished or not."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simstudy.study.checkpoints import Checkpoints
from simstudy.study.steps import FAILURE, REPLICATE
from simstudy.study.tables import Column, Table, concatenate, lay_out

# Not "method", which `sel` would take for an option of its own, and ignore.
METHOD = "method_name"
PENDING = "not yet run"
MEASURE_FAILURE = FAILURE._replace(name="measure_failure")
REASON = FAILURE._replace(name="reason")


class Layout(NamedTuple):
    """What belongs in a result. It is plain data, and is saved with the checkpoints.

    The last three fields have an entry per condition; `keys` then has one per step.
    """

    axes: dict[str, list[Any]]
    measures: list[str]
    methods: list[str]
    keys: list[list[str]]
    replicates: list[int]
    conditioning: list[str]

    def load(self, checkpoints: Checkpoints) -> list[list[Table]]:
        """A table for each condition and step, each with a `failure` column."""
        return [
            [_step_table(checkpoints.load(key, replicates), replicates) for key in keys]
            for keys, replicates in zip(self.keys, self.replicates)
        ]

    def assemble(self, tables: list[list[Table]]) -> xr.Dataset:
        cells = [self._cell(*each) for each in zip(tables, self.replicates, self.conditioning)]
        results = lay_out(cells, self.axes).to_dataset()
        return results.transpose(*self.axes, REPLICATE, ...)

    def _cell(self, tables: list[Table], replicates: int, conditioning: str) -> Table:
        cell = Table(labels={REPLICATE: np.arange(replicates)})
        for name, table in zip(self.measures, tables):
            _add_measure(cell, name, table)
        if self.methods:
            methods = lay_out(tables[len(self.measures) :], {METHOD: self.methods})
            cell.update(methods)
        if conditioning:
            cell.put("conditioning", (), conditioning)
        return cell


def _step_table(blocks: list[tuple[int, Table, int]], replicates: int) -> Table:
    table = concatenate([(start, block) for start, block, _ in blocks], REPLICATE, replicates)
    # The column goes last, wherever the first failure fell.
    failure = table.arrays.pop(FAILURE, None)
    table.arrays[FAILURE] = np.full(replicates, "", object) if failure is None else failure
    pending = np.ones(replicates, bool)
    for start, _, stop in blocks:
        pending[start:stop] = False
    table.arrays[FAILURE][pending] = PENDING
    return table


def _add_measure(cell: Table, name: str, table: Table) -> None:
    """Measures share one column of failures and one of reasons. Other namesakes are kept apart."""
    cell.labels |= table.labels
    cell.attrs = table.attrs | cell.attrs
    for column, array in table.arrays.items():
        if column == FAILURE:
            _append_text(cell, MEASURE_FAILURE, array, f"{name}: ")
        elif column == REASON:
            _append_text(cell, REASON, array, "")
        elif column in cell.arrays:
            cell.put(f"{name}_{column.name}", column.dims, array)
        else:
            cell.arrays[column] = array


def _append_text(cell: Table, column: Column, texts: np.ndarray, prefix: str) -> None:
    joined = cell.arrays.setdefault(column, np.full(len(texts), "", object))
    for at in np.flatnonzero(texts):
        joined[at] += ("; " if joined[at] else "") + prefix + texts[at]
