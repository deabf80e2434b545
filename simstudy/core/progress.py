"""Progress bars on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# Shorter jobs show no bar, and do not pay for importing rich.
DELAY_SECONDS = 1.0

hidden: ContextVar[bool] = ContextVar("progress_hidden", default=False)


@cache
def _display() -> "Progress":
    """One display holds every bar, so that a job within a job gets a line of its own."""
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
        refresh_per_second=4,
    )


@contextmanager
def progress(
    description: str, total: int, delay: float = DELAY_SECONDS
) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar, which appears once the job has lasted `delay`.

    On a terminal, only a bar without delay stays when it is done.
    """
    started = time.monotonic()
    done = 0
    task = None

    def advance(steps: int) -> None:
        nonlocal done, task
        done += steps
        if task is not None:
            _display().update(task, completed=done)
        elif time.monotonic() - started >= delay and not hidden.get():
            task = _display().add_task(description, total=total, completed=done)
            _display().start()

    advance(0)
    try:
        yield advance
    finally:
        if task is not None:
            if delay:
                _display().update(task, visible=not _display().console.is_terminal)
            if len(_display().tasks) == 1:
                _display().stop()
            _display().remove_task(task)
