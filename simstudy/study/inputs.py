"""Notice which files a piece of work reads, so that a change in one of them means new work."""

import hashlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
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


@dataclass
class _Use:
    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    # The files named to other programs, such as an R script, with their hashes beforehand.
    named: dict[str, str | None] = field(default_factory=dict)


_use: ContextVar[_Use | None] = ContextVar("file_use", default=None)


def _record(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "subprocess.Popen") or (use := _use.get()) is None:
        return
    if event == "subprocess.Popen":
        command = arguments[1] if isinstance(arguments[1], list) else [arguments[1]]
        words = [os.fsdecode(word) for word in command]
        use.named |= {word: file_hash(word) for word in (*words[1:], *words[-1].split())}
    elif not isinstance(arguments[0], int):
        path = os.fsdecode(arguments[0])
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            use.written.add(path)
        elif not (path.startswith(LIBRARY_FOLDERS) or NOT_DATA.search(path)):
            use.read.add(path)


sys.addaudithook(_record)


@contextmanager
def watching() -> Iterator[dict[str, str]]:
    """Yield a dict that ends up with the hash of each file that was read and not written."""
    use = _Use()
    hashes: dict[str, str] = {}
    token = _use.set(use)
    try:
        yield hashes
    finally:
        _use.reset(token)
    for path in (use.read | use.named.keys()) - use.written:
        if (found := file_hash(path)) and found == use.named.get(path, found):
            hashes[path] = found


def file_hash(path: str) -> str | None:
    """The SHA-256 of a file, or None if there is no such file."""
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises on a very long name)
        return None
    status = Path(path).stat()
    return _hash(path, status.st_ino, status.st_size, status.st_ctime_ns)


@cache
def _hash(path: str, *version: int) -> str:
    # An empty context hides this reading from whoever is watching.
    with Context().run(Path(path).open, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
