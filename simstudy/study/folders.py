"""Claim an output folder: one run at a time, and never over another study's result."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from simstudy.core.description import TARGET, TRAITS, digest
from simstudy.core.errors import InputError, SimstudyError
from simstudy.study.results import RESULTS, read_results


@contextmanager
def claimed(folder: Path, configs: list[dict[str, Any]]) -> Iterator[None]:
    """Hold the folder for a run or the jobs of a sweep, after any other run there has ended."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        logging.getLogger("simstudy").warning("Waiting for another run that is using %s.", folder)
        lock.acquire()
    except OSError as error:
        raise SimstudyError(f"output={folder} cannot be written: {error.strerror}.") from None
    try:
        if (folder / RESULTS).exists():
            saved = read_results(folder / RESULTS, attributes_only=True).attrs
            earlier = json.loads(saved.get("jobs", f"[{saved['config']}]"))
            if change := _first_change(earlier, configs):
                raise InputError(
                    f"{folder} holds the result of a different study ({change}). "
                    "Choose another output, or delete that folder."
                )
        for leftover in folder.glob(".partial-*"):
            leftover.unlink()
        yield
    finally:
        lock.release()


def _first_change(earlier: list[Any], configs: list[Any]) -> str | None:
    """The nearest miss of the first earlier config that no new one extends."""
    unchanged = set(map(digest, configs))
    for position, old in enumerate(earlier):
        # Where a sweep only gains replicates, each job keeps its place.
        candidates = chain(configs[position : position + 1], configs)
        if digest(old) not in unchanged and all(any(_changes(old, new, "")) for new in candidates):
            return min(([*_changes(old, new, "")] for new in configs), key=len)[0]
    return None


def _changes(old: Any, new: Any, key: str, may_grow: bool = True) -> Iterator[str]:
    """How `new` differs from `old`, other than by more replicates, conditions or methods."""
    if digest(old) == digest(new) or (may_grow and old is None and key in ("methods", "measures")):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        # A model's parameters are fixed, but a grid's values may grow.
        may_grow = may_grow and TARGET not in old
        # A change in the code of a lambda means new work, as in any other function.
        for name in filter(TRAITS.__ne__, old if may_grow else old | new):
            inner = f"{key}.{name}".lstrip(".")
            yield from _changes(old.get(name), new.get(name), inner, may_grow or name == "vary")
    elif not (may_grow and _has_grown(old, new, key)):
        yield f"{key} was {json.dumps(old):.80}, and is now {json.dumps(new):.80}"


def _has_grown(old: Any, new: Any, key: str) -> bool:
    if isinstance(new, list):
        return set(map(digest, old if isinstance(old, list) else [old])) <= set(map(digest, new))
    is_count = key.endswith("replicates") and all(
        isinstance(each, int | float) for each in (old, new)
    )
    return is_count and new > old
