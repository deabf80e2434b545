"""Hash everything that could change a result: parameters, data, and the code that they reach.

A function outside the libraries counts by its bytecode and by all that it refers to. Editing a
method or its helper means new work; editing a figure in the same file does not.
"""

import dataclasses
import dis
import hashlib
import importlib
import importlib.metadata
import importlib.util
import inspect
import pickle
import platform
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from simstudy.study.inputs import LIBRARY_FOLDERS, PACKAGE

LIBRARIES = (
    "simstudy",
    "numpy",
    "scipy",
    "numba",
    "scikit-learn",
    "kmedoids",
    "dendropy",
    "xarray",
)


@cache
def versions() -> dict[str, str]:
    """The versions of what computes a result, with a hash of simstudy's own source."""
    source = hashlib.sha256()
    for path in sorted(PACKAGE.glob("*/*.py")):
        if path.parent.name not in ("plots", "experiments", "cli", "conf"):
            source.update(path.read_bytes())
    found = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return {"python": platform.python_version(), **found, "source": source.hexdigest()}


def is_library(module_name: str | None) -> bool:
    """Whether a module is known by its version, as opposed to its code."""
    name = module_name or ""
    if name.startswith("simstudy.experiments") or name == "__main__":
        return False
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return spec is not None and _is_installed(spec)


def _is_installed(spec: Any) -> bool:
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
    return all(place.startswith(LIBRARY_FOLDERS) for place in places)


class Fingerprinter:
    """Hashes objects, and notes in `user_modules` whose code they reach."""

    def __init__(self) -> None:
        self.user_modules: set[str] = set()
        self._open: set[int] = set()
        self._known: dict[int, tuple[Any, str]] = {}

    def __call__(self, value: Any) -> str:
        if value is None or isinstance(value, bool | int | float | complex | str):
            return repr(value)
        if id(value) in self._open:
            return "cycle"
        if id(value) not in self._known:
            self._open.add(id(value))
            parts = [type(value).__name__, *map(self, self._parts(value))]
            self._open.remove(id(value))
            # Holding the value keeps its id from being reused.
            self._known[id(value)] = value, hashlib.sha256(repr(parts).encode()).hexdigest()
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> Iterable[Any]:
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(self, value))
        if isinstance(value, partial):
            return value.func, value.args, sorted(value.keywords.items())
        if inspect.ismethod(value):
            return value.__func__, value.__self__
        if isinstance(value, CodeType):
            return value.co_code.hex(), value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if inspect.isclass(value):
            return self._class(value)
        return self._instance(value)

    def _is_users(self, module_name: str) -> bool:
        if is_library(module_name):
            return False
        if not module_name.startswith("simstudy."):
            self.user_modules.add(module_name)
        return True

    def _module(self, module: ModuleType) -> Iterable[Any]:
        if not self._is_users(module.__name__):
            return [module.__name__, _library_version(module.__name__)]
        return [item for item in vars(module).items() if not item[0].startswith("__")]

    def _function(self, function: FunctionType) -> Iterable[Any]:
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        if not self._is_users(function.__module__):
            # A library's decorator may wrap the user's function.
            wrapped = [item for item in captured if isinstance(item, FunctionType | int | float)]
            return function.__qualname__, sys.modules[function.__module__], wrapped
        defaults = function.__defaults__, function.__kwdefaults__
        return function.__code__, defaults, captured, _references(function)

    def _class(self, cls: type) -> Iterable[Any]:
        if not self._is_users(cls.__module__):
            return cls.__qualname__, sys.modules[cls.__module__]
        members = [
            (name, getattr(member, "fget", None) or getattr(member, "func", member))
            for name, member in vars(cls).items()
            if not name.startswith(("__", "_abc_")) or _is_written_by_hand(member)
        ]
        return cls.__qualname__, cls.__bases__, members

    def _instance(self, value: Any) -> Iterable[Any]:
        if hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        if dataclasses.is_dataclass(value):
            return type(value), [getattr(value, each.name) for each in dataclasses.fields(value)]
        if hasattr(value, "__dict__") and not is_library(type(value).__module__):
            return type(value), vars(value)
        # What cannot be pickled, such as a lock or an open file, holds no data to compute from.
        with suppress(pickle.PicklingError, TypeError):
            return [joblib.hash(value)]
        return [type(value)]


def _is_written_by_hand(member: Any) -> bool:
    return isinstance(member, FunctionType) and not inspect.unwrap(
        member
    ).__code__.co_filename.startswith(("<string>", *LIBRARY_FOLDERS))


def _references(function: FunctionType) -> list[Any]:
    """The globals that a function reads, and the user's modules that it imports when called."""
    found = []
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        for instruction in dis.get_instructions(code):
            name = instruction.argval
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                found.append(function.__globals__.get(name))
            elif instruction.opname == "IMPORT_NAME":
                found.append(_imported(name, function.__globals__.get("__package__")))
    return found


def _imported(name: str, package: str | None) -> Any:
    """The user's module of this name, absolute or relative, or a library's version."""
    for candidate in filter(None, (name, package and f"{package}.{name}".rstrip("."))):
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(candidate)
            if spec is not None:
                return (
                    _library_version(name)
                    if _is_installed(spec)
                    else importlib.import_module(candidate)
                )
    return None


@cache
def _library_version(module_name: str) -> str | None:
    package = module_name.partition(".")[0]
    with suppress(importlib.metadata.PackageNotFoundError, ValueError):
        return importlib.metadata.version(package)
    return None
