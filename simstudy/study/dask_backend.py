"""joblib's Dask backend, connected to a scheduler."""

import logging
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from typing import Any

import joblib
from distributed import Client
from joblib._dask import DaskDistributedBackend

from simstudy.core.errors import SimstudyError

CONNECT_SECONDS = 10
WORKER_SECONDS = 600


class _Backend(DaskDistributedBackend):
    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        """Report a task that Dask has given up on, for which joblib would wait for ever."""

        def report_loss(future: Future[Any]) -> None:
            if future.exception():
                callback(BrokenExecutor())

        future: Future[Any] = super().submit(func, callback)
        future.add_done_callback(report_loss)
        return future


@contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SimstudyError(f"No Dask scheduler answers at {address}: {error}") from None
    try:
        backend = _Backend(client=client, wait_for_workers_timeout=WORKER_SECONDS)
        with joblib.parallel_config(backend, n_jobs=-1):
            yield
    finally:
        # Closing logs a traceback for each transfer that an interrupted run left under way.
        disabled = logging.root.manager.disable
        logging.disable(logging.ERROR)
        client.close()
        logging.disable(disabled)
