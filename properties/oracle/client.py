"""The oracle's interface: it sends cases to TensorFlow's process, returns truths, and survives crashes."""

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
    """TensorFlow's answer could not be obtained. This says nothing about the graph, and nothing is judged."""


class Oracle:
    """A client that asks TensorFlow about cases. TensorFlow lives in a worker process.

    The worker starts loading in the background as soon as the Oracle is created. With `is_lazy`, it starts
    only at the first question whose answer is not in the `cache`.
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
        """The version of TensorFlow in the worker. Reading it waits until TensorFlow has loaded."""
        self._thread.submit(self._make_ready).result()
        return self._version

    def examine(self, case: Case, claims: dict[str, Tensor] | None = None) -> Truth:
        """Return the truth about one case, without expected numbers.

        `claims` are the shapes that a target has stated, by tensor name, and the oracle then does only the
        work to check those. With None, the truth is complete enough to judge any shapes.
        """
        return self.submit([Question(case, claims)]).result()[0]

    def remembered(self, question: Question) -> Truth:
        """Return the truth for a question, from memory if it was asked recently, as in a reduction."""
        key = question.case.identity, repr(question[1:])
        if (truth := self._truths.get(key)) is None:
            self._truths[key] = truth = self.submit([question]).result()[0]
        return truth

    def frozen(self, model: Case, freezing: Freezing) -> Frozen:
        """Return a user's model as a self-contained graph. Raises UsageError if it cannot be frozen."""
        (reply,) = self._thread.submit(self._ask, [Question(model, freezing=freezing)], [None]).result()
        if not isinstance(reply, Frozen):
            raise UsageError(reply.run_error if isinstance(reply, Truth) else reply)
        return reply

    def results(self, case: Case) -> dict[str, bytes]:
        """Return the bytes of each output on the case's own feeds. The dict is empty if execution fails."""
        (reply,) = self._thread.submit(self._ask, [Question(case, wants_results=True)], [None]).result()
        return reply if isinstance(reply, dict) else {}

    def submit(self, questions: Iterable[Question]) -> Future[list[Truth]]:
        """Return a future of the truths for the questions, in order. TensorFlow works in the background."""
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
        """Start the worker unless it is running, and wait until it has shown that it can execute a Relu."""
        with self._starting:
            if self._is_closed:
                raise NoTruth("TensorFlow's process has been closed.")
            if not self._process or self._process.poll() is not None:  # It may have crashed while idle.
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
        """Check that the worker can execute a Relu, and return its version of TensorFlow.

        A TensorFlow that can be imported may still be unable to execute anything.
        """
        loaded = str(self._receive())
        source = graphdef.placeholder("x", "float32", [2])
        relu = graphdef.NodeDef(name="y", op="Relu", input=["x"], attr={"T": source.attr["dtype"]})
        case = Case(graphdef.GraphDef(node=[source, relu]), {"x": Value((2,))}, ("y:0",))
        (truth,) = map(_resolve_abort, self._exchange([Question(case)]))
        if truth.status != "valid":
            raise broken_setup(f"cannot run a Relu: {truth.static_error or truth.run_error}")
        return loaded

    def _ask(self, questions: Sequence[Question], cached: Sequence[Truth | None]) -> list[Any]:
        """Return a reply for each question: its entry in `cached`, or the worker's if that is None.

        A reply is a Truth, unless the question asks for a frozen model or for the bytes of results.
        """
        fresh = self._ask_worker([one for one, truth in zip(questions, cached, strict=True) if truth is None])
        return [truth or next(fresh) for truth in cached]

    def _ask_worker(self, questions: Sequence[Question]) -> Iterator[Any]:
        """Yield the worker's reply to each question, and cache the truths that did not come from a crash.

        If the installed TensorFlow is not the recorded release, each truth gets its `doubts` filled in: the
        verdicts that may be due only to the difference between the releases.
        """
        self._make_ready()
        for question, reply in zip(questions, self._exchange(questions), strict=True):
            answer = _resolve_abort(reply)
            if isinstance(answer, Truth) and not releases.is_recorded(self._version):
                answer = self._drift.doubted(question.case, answer)
            # A crash or a timeout may be caused by the machine, so such an answer is not cached.
            is_cacheable = isinstance(reply, Truth) and self._ops_of_aborted_probes.isdisjoint(
                question.case.ops
            )
            if self.cache and is_cacheable:
                self.cache.keep(question, answer)
            yield answer

    def _probe(self, questions: Sequence[Question]) -> list[Truth]:
        """Return this TensorFlow's truths for recorded cases, so that it can be compared with their release.

        The ops of each case on which TensorFlow crashed are noted, so that no truth about them is cached.
        """
        replies = self._exchange(questions)
        for question, reply in zip(questions, replies, strict=True):
            if isinstance(reply, Aborted):
                self._ops_of_aborted_probes.update(question.case.ops)
        return list(map(_resolve_abort, replies))

    def _exchange(self, questions: Sequence[Question]) -> list[Any]:
        """Send the questions to the worker and return its raw replies.

        Raises NoTruth if the worker ran out of memory, or hit a bug in shapesmith.
        """
        with suppress(ConnectionError):  # `_receive` then fails too, and reports the cause.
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
    """Return a truth in place of an `Aborted` reply, which says that TensorFlow's process died.

    That is the last truth that the process sent, or else a disputed one. Any other reply is returned as it
    is. A kernel's crash is a fact about the graph. A kill from outside is not, and raises NoTruth.
    """
    if not isinstance(reply, Aborted):
        return reply
    if reply.signal == signal.SIGKILL:
        raise NoTruth("TensorFlow was killed twice on one graph, most likely for lack of memory.")
    if reply.reply:
        return pickle.loads(reply.reply)
    if reply.signal == signal.SIGVTALRM:
        return Truth("disputed", run_error=ENDLESS)
    cause = signal.strsignal(reply.signal) if reply.signal else None
    return Truth("disputed", run_error=f"{ABORTED} ({cause or 'exit'})")


def broken_setup(symptom: str) -> UsageError:
    """Return the error for a broken installation. `symptom` completes the sentence "TensorFlow ..."."""
    installed = ", ".join(f"{name} {version(name)}" for name in ("tensorflow", "numpy", "protobuf"))
    return UsageError(
        f"TensorFlow {symptom}. Check its installation ({installed}): `pip check` may say more."
    )
