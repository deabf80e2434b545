"""The conditions of a study: where each replicate's data come from."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from simstudy.core.description import describe
from simstudy.core.errors import InputError, check_choice
from simstudy.core.seeds import generator, stream_key
from simstudy.models import Model, simulate
from simstudy.trees import Tree, as_forest


@dataclass(frozen=True)
class Grid:
    """Every combination of values for a model's parameters. Each becomes a dimension.

    `Grid(ss.Yule(speciation=1, tips=50), {"tips": [50, 100]})`. The base may also be a function.
    """

    base: Any
    vary: Mapping[str, Sequence[Any]]

    def conditions(self) -> list[Any]:
        is_model = isinstance(self.base, Model)
        accepted = inspect.signature(type(self.base) if is_model else self.base).parameters
        for name, values in self.vary.items():
            check_choice("vary", name, accepted)
            if (
                not isinstance(values, list | tuple | range | np.ndarray)
                or not len(values)
                or len(set(map(str, values))) < len(values)
            ):
                raise InputError(f"vary.{name}={values!r} is not valid: list different values.")
        change: Any = dataclasses.replace if is_model else partial
        combinations = product(*self.vary.values())
        return [change(self.base, **dict(zip(self.vary, values))) for values in combinations]


@dataclass(frozen=True)
class Simulated:
    """Data drawn from a model, or from a function of a random generator."""

    model: Any

    def draw(self, seed: int, replicates: range) -> Sequence[Any]:
        if isinstance(self.model, Model):
            return simulate(self.model, replicates=replicates, seed=seed)
        key = stream_key(seed, self.model)
        return [self.model(generator(key, replicate)) for replicate in replicates]

    def method_generator(self, seed: int, replicate: int, method: str) -> np.random.Generator:
        return generator(stream_key(seed, self.model, method), replicate)

    def part(self, replicates: range) -> "Simulated":
        return self


@dataclass(frozen=True)
class Given:
    """Data that exist already, such as the trees of a file. Replicate i is item i."""

    items: Sequence[Any]
    first: int = 0

    def draw(self, seed: int, replicates: range) -> Sequence[Any]:
        return self.items[replicates.start - self.first : replicates.stop - self.first]

    def method_generator(self, seed: int, replicate: int, method: str) -> np.random.Generator:
        return generator(stream_key(seed, self.items[replicate - self.first], method), replicate)

    def part(self, replicates: range) -> "Given":
        """Only what a worker needs for these replicates."""
        return Given(self.draw(0, replicates), replicates.start)


Source = Simulated | Given


def arrange(conditions: Any) -> tuple[dict[str, list[Any]], list[Source]]:
    """The dimensions that the conditions span, and the source of each cell."""
    if isinstance(conditions, Grid):
        cells = conditions.conditions()
        axes = {name: list(map(_label, values)) for name, values in conditions.vary.items()}
    elif isinstance(conditions, Mapping):
        cells, axes = list(conditions.values()), {"condition": list(conditions)}
    else:
        cells, axes = [conditions], {}
    if not cells:
        raise InputError("conditions is empty: name at least one model or set of trees.")
    return axes, [_source(cell) for cell in cells]


def _label(value: Any) -> Any:
    return describe(value) if np.isscalar(value) else getattr(value, "__name__", None) or str(value)


def _source(condition: Any) -> Source:
    if isinstance(condition, Model):
        return Simulated(condition)
    if callable(condition) and not inspect.isclass(condition):
        check_call(condition, "a random generator")
        return Simulated(condition)
    if isinstance(condition, Tree):
        return Given(as_forest(condition))
    if isinstance(condition, Sequence | np.ndarray) and not isinstance(condition, str):
        if not len(condition) or isinstance(condition[0], Model):
            raise InputError("Give conditions as a mapping from names to models, or to some trees.")
        return Given(condition)  # type: ignore[arg-type]
    raise InputError(
        f"The condition {condition!r} is not valid: give a model, a function of a random "
        "generator, or a sequence of trees."
    )


def check_call(function: Any, argument: str, **keywords: Any) -> None:
    """Refuse a function that could not be called with one argument, before any work."""
    try:
        inspect.signature(function).bind(None, **keywords)
    except ValueError:
        pass  # Some built-in functions state no signature.
    except TypeError as error:
        name = getattr(getattr(function, "func", function), "__name__", function)
        raise InputError(f"{name} cannot be called with {argument}: {error}.") from None
