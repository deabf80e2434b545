"""A block of replicates: the unit that is sent to a worker and checkpointed."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba.core import event
from threadpoolctl import threadpool_limits

from simstudy.core.errors import LimitError
from simstudy.study.conditions import Source
from simstudy.study.inputs import watching
from simstudy.study.steps import REPLICATE, Step, failed, failure_message
from simstudy.study.tables import Table, concatenate

# Long enough to hide the cost of sending and saving, short enough to hold little memory.
BLOCK_SECONDS = 0.4
FASTEST_GROWTH = 16


class Outcome(NamedTuple):
    stretch: int
    replicates: range
    tables: dict[str, bytes]
    inputs: dict[str, dict[str, str]]
    seconds: float


@dataclass(frozen=True)
class Block:
    stretch: int
    source: Source
    steps: Mapping[str, Step]
    seed: int
    replicates: range

    def run(self) -> Outcome:
        """Draw the data once, and apply every step to them. The time leaves out compilation."""
        compiling: list[float] = []
        started = time.perf_counter()
        # One BLAS thread everywhere: more would oversubscribe, and could change the last digits.
        with threadpool_limits(1), event.install_timer("numba:compile", compiling.append):
            tables, inputs = self._measure(self.replicates)
        stored = {key: table.to_bytes() for key, table in tables.items()}
        seconds = time.perf_counter() - started - sum(compiling)
        return Outcome(self.stretch, self.replicates, stored, inputs, seconds)

    def _measure(self, replicates: range) -> tuple[dict[str, Table], dict[str, dict[str, str]]]:
        try:
            with watching() as drawn_from:
                data = self.source.draw(self.seed, replicates)
        except Exception as error:
            if len(replicates) > 1:
                return self._measure_one_by_one(replicates)
            # A model that refuses its very first tree would refuse the others as slowly.
            if replicates.start == 0 and isinstance(error, LimitError):
                raise
            message = f"the data could not be drawn: {failure_message(error)}"
            return dict.fromkeys(self.steps, failed(message)), dict.fromkeys(self.steps, drawn_from)
        tables, inputs = {}, {}
        for key, step in self.steps.items():

            def generator(at: int, name: str = step.name) -> np.random.Generator:
                return self.source.method_generator(self.seed, replicates[at], name)

            with watching() as read:
                tables[key] = step.apply(data, generator)
            inputs[key] = drawn_from | read
        return tables, inputs

    def _measure_one_by_one(
        self, replicates: range
    ) -> tuple[dict[str, Table], dict[str, dict[str, str]]]:
        rows = [self._measure(range(replicate, replicate + 1)) for replicate in replicates]
        tables, inputs = {}, {}
        for key in self.steps:
            parts = [(at, row[key]) for at, (row, _) in enumerate(rows)]
            tables[key] = concatenate(parts, REPLICATE, len(rows))
            inputs[key] = dict(file for _, read in rows for file in read[key].items())
        return tables, inputs


@dataclass
class Stretch:
    """Successive replicates of one condition that all lack the same steps."""

    source: Source
    steps: Mapping[str, Step]
    replicates: range
    # How many replicates the last block held, and what each took.
    size: int = 0
    pace: float = 0.0


def stretches(source: Source, steps: Mapping[str, Step], done: np.ndarray) -> Iterator[Stretch]:
    """What is left to do, given a steps x replicates mask of the work already saved."""
    changes = np.flatnonzero((done[:, 1:] != done[:, :-1]).any(axis=0)) + 1
    for start, stop in pairwise([0, *changes.tolist(), done.shape[1]]):
        lacking = {key: steps[key] for key, has in zip(steps, done[:, start]) if not has}
        if lacking:
            yield Stretch(source, lacking, range(start, stop))


@dataclass
class Schedule:
    """Cuts the remaining work into blocks, sized by how long earlier ones took.

    No result depends on where the cuts fall.
    """

    stretches: list[Stretch]
    seed: int
    workers: int = 1
    remaining: int = field(init=False)
    latest_pace: float = 0.0

    def __post_init__(self) -> None:
        self.remaining = sum(len(stretch.replicates) for stretch in self.stretches)

    def blocks(self) -> Iterator[Block]:
        for number, stretch in enumerate(self.stretches):
            while stretch.replicates:
                size = self._next_size(stretch)
                chosen, stretch.replicates = stretch.replicates[:size], stretch.replicates[size:]
                yield Block(number, stretch.source.part(chosen), stretch.steps, self.seed, chosen)

    def record(self, outcome: Outcome) -> None:
        stretch = self.stretches[outcome.stretch]
        stretch.size = len(outcome.replicates)
        stretch.pace = self.latest_pace = max(outcome.seconds, 1e-6) / stretch.size
        self.remaining -= stretch.size

    def _next_size(self, stretch: Stretch) -> int:
        if not stretch.size:
            return 1
        # Longer blocks keep one coordinator from falling behind many workers.
        seconds = BLOCK_SECONDS * max(1, self.workers / 8)
        return max(1, min(int(seconds / stretch.pace), FASTEST_GROWTH * stretch.size))
