"""Hash everything that could change a result: parameters, data, and the code that they reach.

A function outside the libraries counts by its bytecode and by all that it refers to. Editing a
method or its helper means new work; editing a figure in the same file does not.
"""

import dataclasses
import dis
import gc
import hashlib
import inspect
import pickle
import random
import uuid
from collections.abc import Iterable
from functools import cached_property, partial
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import joblib
import numpy as np

from simstudy.core.errors import InputError
from simstudy.study.inputs import LIBRARY_FOLDERS
from simstudy.study.libraries import imported, is_library, library_version

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Fingerprinter:
    """Hashes objects.

    Attributes:
        user_modules: the user's modules whose code has been reached.
        user_caches: the user's functions among it that are wrapped in `functools.cache`.
    """

    def __init__(self) -> None:
        self.user_modules: set[str] = set()
        self.user_caches: list[Any] = []
        self._open: set[int] = set()
        self._known: dict[int, tuple[Any, str]] = {}

    def __call__(self, value: Any) -> str:
        try:
            return self._hash(value)
        except RecursionError:
            # What is too deep to read cannot be shown to be unchanged.
            self._open.clear()
            return uuid.uuid4().hex

    def _hash(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if id(value) in self._open:
            return "cycle"
        if id(value) not in self._known:
            self._open.add(id(value))
            parts = [type(value).__name__, *map(self._hash, self._parts(value))]
            self._open.remove(id(value))
            # Holding the value keeps its id from being reused.
            self._known[id(value)] = value, hashlib.sha256(repr(parts).encode()).hexdigest()
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> Iterable[Any]:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if type(value) in (set, frozenset):
            return sorted(map(self._hash, value))
        if type(value) in (bytes, bytearray, np.ndarray, np.memmap):
            holds_objects = getattr(value, "dtype", None) == np.dtype(object)
            return [value.tolist() if holds_objects else joblib.hash(value)]
        if isinstance(value, partial):
            return value.func, value.args, sorted(value.keywords.items())
        if inspect.ismethod(value):
            return value.__func__, value.__self__
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, ModuleType):
            if not self._is_users(value.__name__):
                return value.__name__, library_version(value.__name__)
            return _public(vars(value))
        if isinstance(value, FunctionType):
            return self._function(value)
        if inspect.isclass(value):
            return self._class(value)
        return self._instance(value)

    def _is_users(self, module_name: str | None) -> bool:
        if module_name is None or is_library(module_name):
            return False
        if not module_name.startswith("simstudy."):
            self.user_modules.add(module_name)
        return True

    def _function(self, function: FunctionType) -> Iterable[Any]:
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        if not self._is_users(function.__module__):
            # A library's decorator may wrap the user's function.
            wrapped = [item for item in captured if isinstance(item, FunctionType | int | float)]
            return function.__qualname__, library_version(function.__module__), wrapped
        referred = [*captured, *(function.__defaults__ or ()), *_references(function)]
        if any(isinstance(item, GENERATORS) for item in referred):
            raise InputError(
                f"{function.__qualname__} uses a random generator made outside it, which every "
                "worker would copy, drawing the same numbers. Use the generator that a model is "
                "given, or give a method a parameter named rng."
            )
        return function.__code__, function.__kwdefaults__, referred, vars(function)

    def _class(self, cls: type) -> Iterable[Any]:
        if not self._is_users(cls.__module__):
            return cls.__qualname__, library_version(cls.__module__)
        members = [
            (name, getattr(member, "fget", None) or getattr(member, "func", member))
            for name, member in vars(cls).items()
            if not name.startswith(("__", "_abc_")) or _is_written_by_hand(member)
        ]
        fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        return cls.__qualname__, cls.__bases__, members, [each.default_factory for each in fields]

    def _instance(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if isinstance(value, GENERATORS):
            # scipy's distributions hold numpy's global one, whose state differs in every process.
            return []
        if hasattr(value, "__wrapped__"):
            if hasattr(value, "cache_clear") and self._is_users(value.__module__):
                self.user_caches.append(value)
            return [value.__wrapped__]
        if dataclasses.is_dataclass(value):
            names = [each.name for each in dataclasses.fields(value)]
            names += [
                name
                for name in getattr(value, "__dict__", ())
                if name not in names and not isinstance(getattr(kind, name, None), cached_property)
            ]
            return kind, [getattr(value, name) for name in names]
        # Pickling lists what an object is made of, the user's functions included.
        try:
            recipe = value.__reduce_ex__(4)
        except (pickle.PicklingError, TypeError):
            recipe = kind.__qualname__
        if not isinstance(recipe, str):
            return kind, *recipe[:3], *(list(items or ()) for items in recipe[3:5])
        return recipe, [each for each in gc.get_referents(value) if isinstance(each, FunctionType)]


def _public(namespace: dict[str, Any]) -> list[tuple[str, Any]]:
    return [item for item in namespace.items() if not item[0].startswith("__")]


def _is_written_by_hand(member: Any) -> bool:
    if not isinstance(member, FunctionType):
        return False
    source = inspect.unwrap(member).__code__.co_filename
    return not source.startswith(("<string>", *LIBRARY_FOLDERS))


def _references(function: FunctionType) -> list[Any]:
    """The globals that a function reads, and the modules that it imports when called."""
    namespace = function.__globals__
    found: list[Any] = []
    codes, module = [function.__code__], ""
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        for instruction in dis.get_instructions(code):
            name = instruction.argval
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                found.append(_public(namespace) if name == "globals" else namespace.get(name))
            elif instruction.opname == "IMPORT_NAME":
                module = name
                found.append(imported(module, namespace.get("__package__")))
            elif instruction.opname == "IMPORT_FROM" and not isinstance(found[-1], str):
                found.append(imported(f"{module}.{name}".lstrip("."), namespace.get("__package__")))
    return found
