"""A user's own function of a tree, as a statistic."""

import inspect
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import TypeAlias

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.progress import progress
from simstudy.stats.block import Block
from simstudy.stats.declaration import Statistic
from simstudy.trees.tree import Tree

TreeFunction: TypeAlias = Callable[[Tree], float]


def from_function(name: str, function: TreeFunction) -> Statistic:
    """Declare `function` under `name`. Its docstring's first paragraph is the definition."""
    if not callable(function):
        raise InputError(f"The statistic {name!r} must be a function of a tree, not {function!r}.")
    if not isinstance(name, str) or not name.isidentifier() or name in ("tree", "reason"):
        raise InputError(
            f"{name!r} cannot name a statistic: use letters, digits and _, and neither 'tree' "
            "nor 'reason'. Name a function in a mapping, as in {'my_name': function}."
        )
    described = inspect.getdoc(function) if inspect.isroutine(function) else None
    return Statistic(
        name,
        family="custom",
        long_name=name,
        definition=" ".join((described or "A user's function.").split("\n\n")[0].split()),
        compute=partial(_apply, name, function),
        undefined="the function gave no finite number",
        in_blocks=False,
    )


def _apply(name: str, function: TreeFunction, trees: Block) -> np.ndarray:
    values = np.empty(len(trees.forest))
    with progress(name, values.size) as advance:
        for position, tree in enumerate(trees.forest):
            try:
                value = function(tree)
            except Exception as error:
                error.add_note(f"This came from the statistic {name!r}, on tree {position}.")
                raise
            if np.ndim(value) or not isinstance(np.asarray(value).item(), Real):
                raise InputError(
                    f"The statistic {name!r} gave a {type(value).__name__} for tree {position}, "
                    "where one number is needed. Return NaN where it is undefined."
                )
            values[position] = value
            advance(1)
    return values
