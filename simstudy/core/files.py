"""Read a user's text file, and write a file all at once or not at all."""

import gzip
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from simstudy.core import limits
from simstudy.core.errors import InputError, SimstudyError

PathLike: TypeAlias = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    """The text of a UTF-8 file, gzipped if its name ends in .gz, with line endings as saved."""
    path = Path(path).expanduser()
    try:
        limits.FILE_BYTES.check(path.stat().st_size, f"{path} holds")
        content = bytearray()
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            while part := file.read(1 << 24):
                content += part
                limits.FILE_BYTES.check(len(content), f"{path} unpacks to over")
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file with the encoding UTF-8 "
            "or, if it is gzipped, end its name in .gz."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}.") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` only once it is whole on disk."""
    path = Path(path).expanduser()
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise SimstudyError(f"{path} cannot be written: {error.strerror or error}.") from None


def write_text(text: str, path: PathLike) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode())
