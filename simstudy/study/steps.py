"""The steps applied to each replicate: its measures, and the methods that the study compares."""

import errno
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from simstudy import stats
from simstudy.core.errors import InputError, error_text
from simstudy.study.conditions import check_call
from simstudy.study.tables import Column, Table, concatenate, stack

REPLICATE = "replicate"
FAILURE = Column("failure", (REPLICATE,), True)


@dataclass(frozen=True)
class Batched:
    """Marks a function that takes many replicates at once, such as a `Forest`, for speed.

    It returns arrays with a row per replicate, or an xarray object along `tree`. A replicate's
    values must not depend on the others in its batch.
    """

    function: Callable[[Any], Any]


@dataclass(frozen=True)
class Step:
    name: str
    function: Any
    is_method: bool

    @cached_property
    def takes_generator(self) -> bool:
        with suppress(ValueError):
            return "rng" in inspect.signature(self.function).parameters
        return False

    @property
    def variable(self) -> str:
        """The name of a single returned value. Methods share one, to lie side by side."""
        return "value" if self.is_method else self.name

    def apply(self, data: Sequence[Any], generator: Callable[[int], np.random.Generator]) -> Table:
        """A row for each item of `data`, with the message in place of any that failed."""
        if not isinstance(self.function, Batched):
            rows = [self._apply_one(item, partial(generator, at)) for at, item in enumerate(data)]
            return stack(rows, REPLICATE)
        return isolate_failures(lambda at: self._apply_batch(data[at.start : at.stop]), len(data))

    def _apply_one(self, item: Any, generator: Callable[[], np.random.Generator]) -> Table:
        try:
            extra = {"rng": generator()} if self.takes_generator else {}
            table = Table.of(self.function(_own_copy(item), **extra), self.variable)
            if (own := FAILURE._replace(dims=())) in table.arrays:
                table.arrays[own._replace(name="failure_")] = table.arrays.pop(own)
            return table
        except (Exception, SystemExit) as error:
            return Table.of(failure_message(error), FAILURE.name)

    def _apply_batch(self, data: Sequence[Any]) -> Table:
        value = self.function.function(_own_copy(data))
        if isinstance(value, xr.Dataset | xr.DataArray):
            value = value.drop_vars("tree", errors="ignore").rename(tree=REPLICATE)
            value = value.transpose(REPLICATE, ...)
        table = Table.of(value, self.variable, (REPLICATE,))
        for column, array in table.arrays.items():
            if column.dims[:1] != (REPLICATE,) or array.shape[:1] != (len(data),):
                raise ValueError(f"{column.name} does not have one row per replicate")
        return table


def _own_copy(data: Any) -> Any:
    """What one method changes in place must not reach the next. simstudy's own data are frozen."""
    return data if type(data).__module__.startswith("simstudy.") else deepcopy(data)


def isolate_failures(compute: Callable[[range], Table], size: int) -> Table:
    """Compute all rows at once or, if that fails, one by one, so that only the faulty are lost."""
    try:
        return compute(range(size))
    except Exception as error:
        if size == 1:
            return failed(failure_message(error))
    rows = [isolate_failures(lambda _, at=at: compute(range(at, at + 1)), 1) for at in range(size)]  # type: ignore[misc]
    return concatenate(list(enumerate(rows)), REPLICATE, size)


def failed(message: str) -> Table:
    return Table({FAILURE: np.array([message], object)})


def failure_message(error: BaseException) -> str:
    """What to record. Lack of memory or disk says nothing of the method, and stops the run."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOSPC:
        raise error
    return error_text(error)


def make_steps(measures: Any, methods: Any) -> list[Step]:
    """Each of the two is a mapping from names, or a list, of functions and statistics' names."""
    steps = []
    if not isinstance(measures, Mapping):
        listed = _listed(measures)
        # Statistics share their passes over a tree only if they are asked for together.
        names = [item for item in listed if isinstance(item, str)]
        measures = _named([item for item in listed if not isinstance(item, str)])
        measures = {"statistics": names, **measures} if names else measures
    for name, measure in measures.items():
        is_names = isinstance(measure, str | list | tuple)
        function = (
            Batched(partial(stats.statistics, names=stats.resolve(measure)))
            if is_names
            else measure
        )
        steps.append(_step("measures", name, function, is_method=False))
    for name, method in (methods if isinstance(methods, Mapping) else _named(methods)).items():
        if isinstance(method, str):
            statistic, *others = stats.resolve(method)
            if others:
                raise InputError(f"methods.{name}={method!r} is a family: name one statistic.")
            method = Batched(partial(_one_statistic, name=statistic))
        steps.append(_step("methods", name, method, is_method=True))
    if not steps:
        raise InputError("There is nothing to measure: give measures, methods or both.")
    return steps


def _step(key: str, name: str, function: Any, is_method: bool) -> Step:
    step = Step(str(name), function, is_method)
    if not isinstance(function, Batched):
        if not callable(function):
            raise InputError(f"{key}.{name}={function!r} is not a function or a statistic's name.")
        check_call(function, "one replicate", **({"rng": None} if step.takes_generator else {}))
    return step


def _listed(items: Any) -> list[Any]:
    if items is None:
        return []
    return list(items) if isinstance(items, list | tuple) else [items]


def _named(items: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for item in _listed(items):
        if isinstance(item, Mapping):
            named.update(item)
            continue
        function = item.function if isinstance(item, Batched) else item
        name = getattr(getattr(function, "func", function), "__name__", str(item))
        if name in named or name == "<lambda>":
            raise InputError(f"{name} needs a name of its own: use a mapping, not a list.")
        named[name] = item
    return named


def _one_statistic(trees: Any, name: str) -> dict[str, np.ndarray]:
    statistic = stats.statistics(trees, [name])
    return {"value": statistic[name].values, "method_reason": statistic["reason"].values}
