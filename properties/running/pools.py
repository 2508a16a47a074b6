"""Where jobs run: in local processes, or on a Dask cluster."""

import gc
import multiprocessing
import os
import secrets
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from shapesmith.properties.graph.errors import UsageError

NICENESS = 6


class WorkerLost(Exception):
    """A worker has crashed or was killed before it finished a job. The job can be submitted again."""


class Pool(Protocol):
    """Workers that run jobs. `name` tells this pool's jobs from those of other runs on the same workers."""

    name: str

    def width(self) -> int:
        """Return how many jobs can run at once."""

    def submit(self, job: Callable[[], Any]) -> Future[Any]: ...

    def result(self, future: Future[Any], seconds: float) -> Any:
        """Wait up to `seconds` for a job's result. Raises WorkerLost, or UsageError if the pool fails."""

    def close(self) -> None: ...


class LocalPool:
    """A Pool of processes on this machine, which starts new processes if a worker is lost."""

    name = "local"

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._executor = self._start()

    def width(self) -> int:
        return self._workers

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        try:
            return self._executor.submit(job)
        except BrokenExecutor:
            self._executor = self._start()
            return self._executor.submit(job)

    def result(self, future: Future[Any], seconds: float) -> Any:
        try:
            return future.result(seconds)
        except BrokenExecutor:
            raise WorkerLost from None
        except TimeoutError:
            raise UsageError("A worker process did not finish its job in time.") from None

    def close(self) -> None:
        for worker in multiprocessing.active_children():
            worker.kill()  # Its target and its TensorFlow end with it.
        self._executor.shutdown(cancel_futures=True)

    def _start(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._workers, multiprocessing.get_context("spawn"), _set_up_worker)


def _set_up_worker() -> None:
    """Prepare a new worker process: lower its priority, ignore Ctrl-C, and exit when the parent does.

    The parent handles Ctrl-C. It also needs the CPU first, since it hands out the jobs.
    """
    os.nice(NICENESS)
    gc.set_threshold(20_000)  # As in the parent: a run makes millions of objects, and few cycles.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class DaskPool:
    """A Pool on the Dask cluster at `address`. Closing it calls `release(name)` on each worker."""

    def __init__(self, address: str, release: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError("--scheduler needs Dask: pip install 'shapesmith[dask]'") from None
        try:
            self._client: Any = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self.name, self._release, self._killed = secrets.token_hex(), release, distributed.KilledWorker

    def width(self) -> int:
        with self._connected():
            return max(1, sum(self._client.nthreads().values()))

    def submit(self, job: Callable[[], Any]) -> Any:
        with self._connected():
            return self._client.submit(job, pure=False)

    def result(self, future: Any, seconds: float) -> Any:
        with self._connected():
            return future.result(seconds)

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(UsageError), self._connected():
                self._client.run(self._release, self.name, on_error="ignore")
        self._client.close(timeout=5)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Translate Dask's exceptions into WorkerLost or UsageError."""
        try:
            yield
        except UsageError:
            raise
        except self._killed:
            raise WorkerLost from None
        except Exception as error:  # Dask has many ways to say that its scheduler has gone.
            raise UsageError(f"The Dask cluster failed: {error!r}") from None
