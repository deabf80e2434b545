"""Tell installed libraries, which count by their version, from the user's own code."""

import hashlib
import importlib
import importlib.metadata
import importlib.util
import platform
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from simstudy.study.inputs import LIBRARY_FOLDERS, PACKAGE

# What computes a result: each package, and its distribution.
NUMERICAL = {
    name: name for name in ("simstudy", "numpy", "scipy", "numba", "kmedoids", "dendropy", "xarray")
} | {"sklearn": "scikit-learn"}
# A package of fewer files may be the user's own, reinstalled under the same version.
MOST_FILES_READ = 200


@cache
def versions() -> dict[str, str]:
    """The versions of Python and the numerical libraries, with a hash of simstudy's own source."""
    unread = ("plots", "experiments", "conf")
    source = _hash(path for path in PACKAGE.glob("*/*.py") if path.parent.name not in unread)
    found = {name: importlib.metadata.version(name) for name in NUMERICAL.values()}
    return {"python": platform.python_version(), **found, "source": source}


def is_library(module_name: str) -> bool:
    if module_name.startswith("simstudy.experiments") or module_name == "__main__":
        return False
    spec = getattr(sys.modules.get(module_name), "__spec__", None)
    return spec is not None and _is_installed(spec)


def library_version(module_name: str | None) -> str:
    """What identifies a library's code, where `versions` does not."""
    package = (module_name or "").partition(".")[0]
    if not package or package in NUMERICAL or package in sys.stdlib_module_names:
        return package
    return _package_version(package)


def imported(name: str, package: str | None) -> ModuleType | str | None:
    """The user's module of this name, absolute or relative, or a library's version."""
    for candidate in filter(None, (name, package and f"{package}.{name}".rstrip("."))):
        with suppress(ImportError, ValueError):
            top = importlib.util.find_spec(candidate.partition(".")[0])
            if top is not None and _is_installed(top):
                return library_version(candidate)
            return importlib.import_module(candidate)
    return None


@cache
def _package_version(package: str) -> str:
    version = ""
    with suppress(importlib.metadata.PackageNotFoundError):
        version = importlib.metadata.version(package)
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(package)
        places = [Path(place) for place in _places(spec)] if spec else []
        files = [
            file for place in places for file in (place, *place.rglob("*.py")) if file.is_file()
        ]
        if not version or len(files) <= MOST_FILES_READ:
            version += _hash(files)
    return version


def _places(spec: ModuleSpec) -> list[str]:
    """A package's folders or a module's file. One that is built into Python has neither."""
    return list(
        spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    )


def _is_installed(spec: ModuleSpec) -> bool:
    return all(f"{Path(place) / '_'}".startswith(LIBRARY_FOLDERS) for place in _places(spec))


def _hash(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in sorted(files):
        digest.update(file.read_bytes())
    return digest.hexdigest()
