"""What the studies of this package share in setting up their trees."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from simstudy.core.errors import InputError
from simstudy.models import ModelLike, simulate
from simstudy.trees.forest import Forest

Item = TypeVar("Item")


def chosen(key: str, given: Mapping[str, Any] | None, least: int = 1) -> dict[str, Any]:
    """A mapping in a study's config, without the entries that are None."""
    kept = {name: value for name, value in (given or {}).items() if value is not None}
    if len(kept) < least:
        raise InputError(f"{key} has {len(kept)} entries, and this study needs at least {least}.")
    return kept


def not_empty(key: str, given: Sequence[Item]) -> list[Item]:
    """A list in a study's config, with each entry once."""
    if not given:
        raise InputError(f"{key} is empty: give at least one.")
    return list(dict.fromkeys(given))


def at_size(models: Mapping[str, Any], tips: int) -> dict[str, ModelLike]:
    """The same models, conditioned on a number of tips."""
    for name, model in models.items():
        if not (dataclasses.is_dataclass(model) and hasattr(model, "tips")):
            raise InputError(f"models.{name} has no parameter `tips` to set. Use tips=null.")
    return {name: dataclasses.replace(model, tips=tips) for name, model in models.items()}


def mixed_trees(rng: np.random.Generator, models: Mapping[str, ModelLike], size: int) -> Forest:
    """`size` trees of each model, which each has in its note `model`.

    They are shuffled, so that no method can gain from breaking ties by position.
    """
    drawn = [simulate(model, size, int(rng.integers(2**63))) for model in models.values()]
    trees = Forest.join(drawn).with_notes(model=np.repeat(list(models), size))
    return trees[rng.permutation(len(trees))]
