"""Spectral distances beside dense eigenvalue solves of order 199, and the studies in wall time."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import simstudy as ss
from benchmarks.harness import (
    SIMSTUDY,
    Row,
    ceiling,
    command,
    cpu_seconds,
    dense_solve_seconds,
    speedup,
)

MANY = """
import simstudy as ss
ss.distances(ss.simulate(ss.Yule(tips=100), 10_000, seed=1))
"""


def run() -> Iterator[Row]:
    trees = ss.simulate(ss.Yule(tips=100), 100, seed=1)
    yield speedup(
        "spectral distances among 100 trees of 100 tips, beside 60 solves",
        cpu_seconds(lambda: ss.distances(trees)),
        60 * dense_solve_seconds(199),
        1,
    )
    seconds, megabytes = command([sys.executable, "-c", MANY])
    yield ceiling("spectral distances among 10,000 trees of 100 tips", seconds, 60, "s")
    yield ceiling("the same, peak memory", megabytes, 2000, "MB")

    with tempfile.TemporaryDirectory() as folder:
        # The influenza application has 324 trees that are not ultrametric, of 200 tips on average.
        for r0 in (1.5, 3):
            outbreaks = ss.simulate(ss.models.Epidemic(r0, tips=200), 162, seed=1)
            ss.write_trees(outbreaks, Path(folder, f"r0_{r0}.nwk"))
        studies = {name: [] for name in ("clustering", "undersampling", "discrimination")}
        for name, keys in (studies | {"compare": [f"trees={folder}/*.nwk"]}).items():
            words = [*SIMSTUDY, f"experiment={name}", *keys]
            command([*words, "preset=quick"])
            yield ceiling(f"the {name} study at its paper's size", command(words)[0], 60, "s")
