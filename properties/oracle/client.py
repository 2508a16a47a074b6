"""The oracle, as the rest of the suite sees it: cases go in, truths come out, and an abort is survived."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from typing import Self

from shapesmith.properties.model.case import Case
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.oracle.truth import Truth

# A case, and what a target said of its tensors. See `witnesses.examine`.
Question = tuple[Case, dict[str, Tensor] | None]

ENVIRONMENT = {
    "TF_ENABLE_ONEDNN_OPTS": "0",  # Its default depends on the processor, and it returns wrong shapes.
    "CUDA_VISIBLE_DEVICES": "-1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "OPENBLAS_NUM_THREADS": "1",
}
ABORTED = Truth("disputed", run_error="TensorFlow aborted or hung")


class Oracle:
    """TensorFlow loads in the background from the moment that this is made."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "shapesmith.properties.oracle.worker", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env=os.environ | ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._log,
            start_new_session=True,
        )
        theirs.close()
        self._thread = ThreadPoolExecutor(1)
        self._version = self._thread.submit(self._receive)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._thread.shutdown(cancel_futures=True)
        self._connection.close()
        self._log.close()

    @property
    def version(self) -> str:
        return str(self._version.result())

    def examine(self, case: Case, claims: dict[str, Tensor] | None = None) -> Truth:
        return self.submit([(case, claims)]).result()[0]

    def submit(self, questions: Sequence[Question]) -> Future[list[Truth]]:
        """TensorFlow works on these while the caller goes on."""
        return self._thread.submit(self._ask, questions)

    def _ask(self, questions: Sequence[Question]) -> list[Truth]:
        self._version.result()
        with suppress(ConnectionError):  # The failure to receive will say why.
            self._connection.send(questions)
        reply = self._receive()
        if isinstance(reply, list):
            return reply
        if reply is not None:
            raise RuntimeError(f"The oracle failed:\n{reply}")
        return [ABORTED] if len(questions) == 1 else [self._ask([question])[0] for question in questions]

    def _receive(self) -> object:
        try:
            return self._connection.recv()
        except (EOFError, ConnectionError):
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise UsageError(f"TensorFlow's process ended. {last_words}") from None
