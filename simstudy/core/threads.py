"""Spread one large job over the cores that this part of the program may use."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import TypeVar

from simstudy.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


@cache
def cores() -> int:
    """The cores that this process may use, within its affinity and container quota."""
    import joblib

    return int(joblib.cpu_count())


def available_threads() -> int:
    """All cores, unless inside `thread_limit`, as the workers of a study are."""
    return _limit.get() or cores()


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Let simstudy's own kernels use at most this many threads."""
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    """Apply a function that releases the GIL to each item, showing progress if it takes long.

    Ctrl-C takes effect between items. One that lasts over a second should `heed_interrupt`.
    """
    if len(items) == 1:
        return [function(items[0])]

    def alone(item: Item) -> Result:
        _abandoned.set(abandoned)
        with thread_limit(1):
            return function(item)

    abandoned = Event()
    threads = available_threads()
    pool = ThreadPoolExecutor(threads)
    results = []
    try:
        with progress(description, len(items)) as advance:
            for result in pool.map(alone, items) if threads > 1 else map(function, items):
                results.append(result)
                advance(1)
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
    return results


def heed_interrupt() -> None:
    """Call this between compiled calls. It raises once nobody waits for the result."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise KeyboardInterrupt
