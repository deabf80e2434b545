"""Let Ctrl-C reach a search that runs in a thread, where one item can take minutes."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context

from simstudy.core.threads import Item, Result, map_threads

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def heed_interrupt() -> None:
    """Call this between compiled calls. It raises once nobody waits for the result."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise KeyboardInterrupt


def on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], title: str
) -> list[Result]:
    """Like `map_threads`, but Ctrl-C also stops the items that are under way."""
    abandoned = threading.Event()

    def heedful(item: Item) -> Result:
        _abandoned.set(abandoned)
        return function(item)

    # `map_threads` waits for its running items, so this thread must stay free to call them off.
    with ThreadPoolExecutor(1) as waiter:
        try:
            return waiter.submit(copy_context().run, map_threads, heedful, items, title).result()
        finally:
            abandoned.set()
