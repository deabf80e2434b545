"""Notice which files a piece of work reads, so that a change in one of them means new work."""

import hashlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
LIBRARY_FOLDERS = tuple(
    f"{folder}{os.sep}"
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.USER_SITE, PACKAGE)
)
# The system's files, packages' records and caches, and code, which is fingerprinted in its own way.
NOT_DATA = re.compile(
    r"^/(proc|sys|dev|etc|usr/lib|usr/share)/"
    r"|(\.egg-info|\.dist-info|matplotlib)[/\\]|\.(pyc?|nb[ic])$"
)

_opened: ContextVar[dict[str, bool] | None] = ContextVar("opened_files", default=None)


def _record(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := _opened.get()) is not None:
        path, _, flags = arguments
        if not isinstance(path, int):
            path = os.fsdecode(path)
            opened[path] = opened.get(path, True) and not flags & (os.O_WRONLY | os.O_RDWR)


sys.addaudithook(_record)


@contextmanager
def watching() -> Iterator[dict[str, str]]:
    """Yield a dict that ends up with the hash of each file that was read and not written."""
    opened: dict[str, bool] = {}
    hashes: dict[str, str] = {}
    token = _opened.set(opened)
    try:
        yield hashes
    finally:
        _opened.reset(token)
    for path, only_read in opened.items():
        is_data = not (path.startswith(LIBRARY_FOLDERS) or NOT_DATA.search(path))
        if only_read and is_data and (found := file_hash(path)):
            hashes[path] = found


def file_hash(path: str) -> str | None:
    """The SHA-256 of a file, or None if there is no such file."""
    if not Path(path).is_file():
        return None
    status = Path(path).stat()
    return _hash(path, status.st_ino, status.st_size, status.st_ctime_ns)


@cache
def _hash(path: str, *version: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
