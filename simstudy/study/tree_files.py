"""Find and read the tree files that a study is pointed at."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.files import PathLike
from simstudy.trees import Forest, read_trees

TreeFiles: TypeAlias = PathLike | Sequence[PathLike]


def read_tree_files(
    files: TreeFiles | None, missing_length: float | None = None, key: str = "trees"
) -> dict[str, Forest]:
    """Read a file, a pattern such as `data/*.nwk`, or a list of either.

    Each forest goes by its file's name without the extension, or by as much of the path as it
    takes to tell the files apart. `key` is the parameter to name in an error.
    """
    if not files:
        raise InputError(f"{key} is not set: name a file, as in {key}=my.nwk, a list or a pattern.")
    patterns = files if isinstance(files, list | tuple) else [files]
    found = [path for pattern in patterns for path in _matches(str(pattern), key)]
    paths = list({path.resolve(): path for path in found}.values())
    return {name: read_trees(path, missing_length) for name, path in zip(_names(paths), paths)}


def pooled(files: Mapping[str, Forest]) -> tuple[Forest, dict[str, tuple[str, np.ndarray]]]:
    """All the trees as one forest, with coordinates along `tree` that say where each came from."""
    sizes = [len(forest) for forest in files.values()]
    forest = Forest.join(list(files.values()))
    origins = {
        "file": np.repeat(np.array(list(files), object), sizes),
        "position": np.concatenate([np.arange(1, size + 1) for size in sizes]),
    }
    if "name" in forest.notes:
        origins["name"] = np.array([name or "" for name in forest.notes["name"]], object)
    return forest, {name: ("tree", values) for name, values in origins.items()}


def _matches(pattern: str, key: str) -> list[Path]:
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise InputError(f"{key}={pattern} is a folder. Name its files: '{key}={path / '*.nwk'}'.")
    # A name that exists is taken as it stands, brackets and all.
    if path.exists():
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
    files = [Path(match) for match in matches if Path(match).is_file()]
    if not files:
        raise InputError(f"{key}={pattern} matches no file.")
    return files


def _names(paths: list[Path]) -> list[str]:
    common = os.path.commonpath([path.absolute().parent for path in paths])
    relative = [path.absolute().relative_to(common).as_posix() for path in paths]
    bare = [Path(name.removesuffix(".gz")).with_suffix("") for name in relative]
    for names in ([name.name for name in bare], [name.as_posix() for name in bare]):
        if len(set(names)) == len(names):
            return names
    return relative
