"""The oracle, as the rest of the suite sees it: cases go in, truths come out, and an abort is survived."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from multiprocessing import Pipe
from threading import Lock
from typing import Any, Self

import msgspec
from cachetools import LRUCache

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.process_cleanup import ProcessCleanup
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.oracle import releases
from shapesmith.properties.oracle.cache import Cache
from shapesmith.properties.oracle.questions import Aborted, Bug, Freezing, Frozen, OutOfMemory, Question
from shapesmith.properties.oracle.release_drift import Drift
from shapesmith.properties.oracle.truth import ABORTED, ENDLESS, Truth

ENVIRONMENT = {
    "TF_ENABLE_ONEDNN_OPTS": "0",  # Its default depends on the processor, and it returns wrong shapes.
    "CUDA_VISIBLE_DEVICES": "-1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "OPENBLAS_NUM_THREADS": "1",
}
REMEMBERED_BYTES = 32 << 20
# Collecting garbage while TensorFlow loads only wastes time.
WORKER = "import gc; gc.disable(); from shapesmith.properties.oracle.worker import main; main()"


class NoTruth(UsageError):
    """TensorFlow's answer could not be had. That says nothing about the graph, and nothing can be judged."""


class Oracle:
    """TensorFlow loads in the background from the moment that this is made.

    One that `is_lazy` puts that off until a question comes whose answer is not in the `cache`.
    """

    def __init__(self, cache: Cache | None = None, *, is_lazy: bool = False) -> None:
        self.cache, self._thread, self._is_closed = cache, ThreadPoolExecutor(1), False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._truths = LRUCache[tuple[bytes, str], Truth](REMEMBERED_BYTES, _estimated_size)
        self._drift = Drift(self._probe)
        self._ops_of_aborted_probes = set[str]()
        self._process: subprocess.Popen[bytes] | None = None
        self._version, self._starting = "", Lock()
        if not is_lazy:
            self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
            self._kill()
        self._thread.shutdown(cancel_futures=True)
        if self._process:
            self._connection.close()
        self._log.close()
        if self.cache:
            self.cache.close()

    @property
    def version(self) -> str:
        self._thread.submit(self._make_ready).result()
        return self._version

    def examine(self, case: Case, claims: dict[str, Tensor] | None = None) -> Truth:
        return self.submit([Question(case, claims)]).result()[0]

    def remembered(self, question: Question) -> Truth:
        """For a search, which meets the same small graphs again and again."""
        key = question.case.identity, repr(question[1:])
        if (truth := self._truths.get(key)) is None:
            self._truths[key] = truth = self.submit([question]).result()[0]
        return truth

    def frozen(self, model: Case, freezing: Freezing) -> Frozen:
        """Raises UsageError if the model cannot be frozen."""
        (reply,) = self._thread.submit(self._ask, [Question(model, freezing=freezing)], [None]).result()
        if not isinstance(reply, Frozen):
            raise UsageError(reply.run_error if isinstance(reply, Truth) else reply)
        return reply

    def results(self, case: Case) -> dict[str, bytes]:
        """The elements of the outputs on the case's own feeds. Empty if it does not run."""
        (reply,) = self._thread.submit(self._ask, [Question(case, wants_results=True)], [None]).result()
        return reply if isinstance(reply, dict) else {}

    def submit(self, questions: Iterable[Question]) -> Future[list[Truth]]:
        """TensorFlow works on these while the caller goes on."""
        asked = list(questions)
        cached = [self.cache.truth(question) if self.cache else None for question in asked]
        if not all(cached):
            return self._thread.submit(self._ask, asked, cached)
        ready = Future[list[Truth]]()
        ready.set_result(list(filter(None, cached)))
        return ready

    def _start(self) -> None:
        self._connection, worker_end = Pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", WORKER, str(worker_end.fileno())],
            pass_fds=[worker_end.fileno()],
            env=os.environ | ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._log,
            process_group=0,
        )
        worker_end.close()
        self._cleanup = ProcessCleanup(self._process.pid)

    def _kill(self) -> None:
        if self._process:
            self._cleanup.clean_up()
            self._process.wait()

    def _make_ready(self) -> None:
        with self._starting:
            if self._is_closed:
                raise NoTruth("TensorFlow's process has been closed.")
            if not self._process or self._process.poll() is not None:  # It may have died while idle.
                self._kill()
                self._start()
                self._version = ""
        if not self._version:
            try:
                self._version = self._smoke_test()
            except UsageError:
                self._kill()
                raise

    def _smoke_test(self) -> str:
        """A TensorFlow that imports may still be unable to run anything."""
        loaded = str(self._receive())
        source = graphdef.placeholder("x", "float32", [2])
        relu = graphdef.NodeDef(name="y", op="Relu", input=["x"], attr={"T": source.attr["dtype"]})
        case = Case(graphdef.GraphDef(node=[source, relu]), {"x": Value((2,))}, ("y:0",))
        (truth,) = map(_resolve_abort, self._exchange([Question(case)]))
        if truth.status != "valid":
            raise broken_setup(f"cannot run a Relu: {truth.static_error or truth.run_error}")
        return loaded

    def _ask(self, questions: Sequence[Question], cached: Sequence[Truth | None]) -> list[Any]:
        fresh = self._ask_worker([one for one, truth in zip(questions, cached, strict=True) if truth is None])
        return [truth or next(fresh) for truth in cached]

    def _ask_worker(self, questions: Sequence[Question]) -> Iterator[Any]:
        self._make_ready()
        for question, reply in zip(questions, self._exchange(questions), strict=True):
            answer = _resolve_abort(reply)
            if isinstance(answer, Truth) and not releases.is_recorded(self._version):
                answer = self._drift.doubted(question.case, answer)
            # An abort or a timeout may be the machine's doing.
            is_cacheable = isinstance(reply, Truth) and self._ops_of_aborted_probes.isdisjoint(
                question.case.ops
            )
            if self.cache and is_cacheable:
                self.cache.keep(question, answer)
            yield answer

    def _probe(self, questions: Sequence[Question]) -> list[Truth]:
        replies = self._exchange(questions)
        for question, reply in zip(questions, replies, strict=True):
            if isinstance(reply, Aborted):
                self._ops_of_aborted_probes.update(question.case.ops)
        return list(map(_resolve_abort, replies))

    def _exchange(self, questions: Sequence[Question]) -> list[Any]:
        with suppress(ConnectionError):  # The failure to receive will say why.
            self._connection.send(list(map(pickle.dumps, questions)))
        replies = list(map(pickle.loads, self._receive()))
        for question, reply in zip(questions, replies, strict=True):
            if isinstance(reply, OutOfMemory):
                raise NoTruth(f"TensorFlow ran out of memory. {reply.message}".strip())
            if isinstance(reply, Bug):
                raise NoTruth(
                    f"A bug in shapesmith, on this graph:\n{question.case!r:.2000}\n{reply.traceback}"
                )
        return replies

    def _receive(self) -> Any:
        try:
            return self._connection.recv()
        except (EOFError, ConnectionError):
            self._log.seek(0)
            last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            with suppress(subprocess.TimeoutExpired):
                assert self._process
                if self._process.wait(1) == -signal.SIGKILL or "MemoryError" in last_line:
                    raise NoTruth("TensorFlow's process ended, most likely for lack of memory.") from None
            raise broken_setup(f"ended. {last_line or 'It gave no reason'}") from None


def _estimated_size(truth: Truth) -> int:
    return min(4 * len(msgspec.msgpack.encode(truth)), REMEMBERED_BYTES)


def _resolve_abort(reply: Any) -> Any:
    """A kernel that aborts is a fact about the graph. To be killed from outside is not."""
    if not isinstance(aborted := reply, Aborted):
        return reply
    if aborted.signal == signal.SIGKILL:
        raise NoTruth("TensorFlow was killed twice on one graph, most likely for lack of memory.")
    if aborted.reply:
        return pickle.loads(aborted.reply)
    if aborted.signal == signal.SIGVTALRM:
        return Truth("disputed", run_error=ENDLESS)
    return Truth(
        "disputed", run_error=f"{ABORTED} ({(aborted.signal and signal.strsignal(aborted.signal)) or 'exit'})"
    )


def broken_setup(symptom: str) -> UsageError:
    installed = ", ".join(f"{name} {version(name)}" for name in ("tensorflow", "numpy", "protobuf"))
    return UsageError(
        f"TensorFlow {symptom}. Check its installation ({installed}): `pip check` may say more."
    )
