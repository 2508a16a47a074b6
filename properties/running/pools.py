"""Where jobs run: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any, Protocol

from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.running.jobs import Job, Result, close_workplaces, work


class Pool(Protocol):
    # What a job's future raises when its worker died.
    lost: tuple[type[Exception], ...]

    def width(self) -> int: ...

    def submit(self, job: Job) -> Future[Result]: ...

    def close(self) -> None: ...


class LocalPool:
    lost: tuple[type[Exception], ...] = (BrokenExecutor,)

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._executor = self._start()

    def width(self) -> int:
        return self._workers

    def submit(self, job: Job) -> Future[Result]:
        try:
            return self._executor.submit(work, job)
        except BrokenExecutor:
            self._executor = self._start()
            return self._executor.submit(work, job)

    def close(self) -> None:
        for worker in multiprocessing.active_children():
            worker.kill()  # Its target and its TensorFlow end with it.
        self._executor.shutdown(cancel_futures=True)

    def _start(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._workers, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class DaskPool:
    def __init__(self, address: str, campaign: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError("--scheduler needs Dask: pip install 'shapesmith[dask]'") from None
        try:
            self._client: Any = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self.lost: tuple[type[Exception], ...] = (distributed.KilledWorker,)
        self._executor, self._campaign = self._client.get_executor(pure=False), campaign

    def width(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, job: Job) -> Future[Result]:
        future: Future[Result] = self._executor.submit(work, job)
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.run(close_workplaces, self._campaign, on_error="ignore")
        self._client.close()
