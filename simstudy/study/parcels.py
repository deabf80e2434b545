"""Send blocks to workers, with the user's code by value.

Sent by name, a function would be looked up in the worker, which may hold an older or a newer copy
of its file than the one that was fingerprinted.
"""

import dataclasses
import io
import pickle
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle

from simstudy.core.errors import InputError
from simstudy.study.blocks import Block
from simstudy.study.conditions import Simulated
from simstudy.study.libraries import is_library


class Parcel(NamedTuple):
    """A block, and apart from it the code that all blocks of its stretch share."""

    code: bytes
    rest: bytes

    def open(self) -> Block:
        block: Block = pickle.loads(self.rest)
        return dataclasses.replace(block, **_open_code(self.code))


@lru_cache(maxsize=4)
def _open_code(code: bytes) -> Any:
    """Once per worker, so that what the user's code caches or compiles lasts between blocks."""
    return pickle.loads(code)[1]


def pack(blocks: Iterable[Block]) -> Iterator[Parcel]:
    stretch, code = None, b""
    for block in blocks:
        names = ["steps", "source"] if isinstance(block.source, Simulated) else ["steps"]
        if block.stretch != stretch:
            # The unique tag keeps a worker from reusing what an earlier run left in its caches.
            shared = uuid.uuid4().hex, {name: getattr(block, name) for name in names}
            stretch, code = block.stretch, _dump(shared)
        emptied: dict[str, Any] = dict.fromkeys(names)
        yield Parcel(code, _dump(dataclasses.replace(block, **emptied)))


@contextmanager
def by_value(module_names: Iterable[str]) -> Iterator[None]:
    with ExitStack() as stack:
        for name in set(module_names) - cloudpickle.list_registry_pickle_by_value():
            if name in sys.modules:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would send a function under `functools.cache` by name.
        if isinstance(value, type(_open_code)) and not is_library(value.__module__):
            return _cached, (value.__wrapped__, dict(value.cache_parameters()))
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _dump(value: Any) -> bytes:
    file = io.BytesIO()
    try:
        _Pickler(file).dump(value)
    except (pickle.PicklingError, TypeError, RecursionError) as error:
        raise InputError(
            f"The study cannot be sent to workers: {error}. Make such things inside the method, "
            "or use jobs=1."
        ) from None
    return file.getvalue()
