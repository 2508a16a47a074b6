"""The process that holds TensorFlow. Its argument is the descriptor of a socket to the client.

It imports TensorFlow once and answers from a forked child, so that an abort costs a fork and not an import.
Only this process talks to the client, so each question gets one reply whatever becomes of the child.
"""

import gc
import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import tensorflow as tf

from shapesmith.properties.oracle import loop_timeout
from shapesmith.properties.oracle.execution import results
from shapesmith.properties.oracle.freezing import frozen
from shapesmith.properties.oracle.questions import Aborted, Bug, OutOfMemory, Question
from shapesmith.properties.oracle.validity import examine

# TensorFlow keeps every kernel that it has made, so a child is replaced after this many cases.
CASES_PER_CHILD = 4000
SMALLEST_SHARED_BATCH = 16
# For one question.
CPU_SECONDS = 600
TIMERS = (signal.SIGPROF, signal.SIGALRM, signal.SIGVTALRM)
# Ends the replies to one question.
DONE = b""


class Child:
    def __init__(self, client: Connection) -> None:
        self.connection, child_end = Pipe()
        self.served, self.pid = 0, os.fork()
        if self.pid == 0:
            client.close()
            self.connection.close()
            with suppress(EOFError, ConnectionError):
                _serve(child_end)
            os._exit(0)
        child_end.close()

    def end(self) -> int:
        """The signal that it died of."""
        os.kill(self.pid, signal.SIGKILL)
        self.connection.close()
        return os.waitpid(self.pid, 0)[1] & 0x7F


def _serve(connection: Connection) -> None:
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    while True:
        for question in connection.recv():
            try:
                for reply in _replies(pickle.loads(question)):
                    connection.send(reply)
            except MemoryError as error:
                connection.send(OutOfMemory(str(error)))
            except Exception:
                connection.send(Bug(traceback.format_exc()))
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.alarm(0)
            connection.send_bytes(DONE)


def _replies(question: Question) -> Iterator[object]:
    loop_timeout.loop_seconds, seconds = question.loop_seconds, max(CPU_SECONDS, question.loop_seconds)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.alarm(int(10 * seconds))  # A deadlock takes no CPU time.
    if question.wants_results:
        return iter([results(question.case)])
    return iter([frozen(question.case, question.freezing)]) if question.freezing else examine(question)


class Lane:
    """Answers questions in order, from one child after another."""

    def __init__(self, client: Connection) -> None:
        self._client = client
        self._child: Child | None = None

    def start(self, questions: list[bytes]) -> None:
        if self._child and self._child.served > CASES_PER_CHILD:
            self._child.end()
            self._child = None
        self._child = self._child or Child(self._client)
        with suppress(ConnectionError):  # The failure to receive will deal with it.
            self._child.connection.send(questions)

    def finish(self, questions: list[bytes]) -> list[bytes]:
        replies, retried = list[bytes](), -1
        while (child := self._child) and len(replies) < len(questions):
            reply = b""
            try:
                while fuller := child.connection.recv_bytes():
                    reply = fuller
                replies.append(reply)
                child.served += 1
            except (EOFError, ConnectionError):
                fatal_signal, self._child = child.end(), None
                # An earlier case or another process may have killed it, so a fresh child gets this case too.
                if retried == len(replies) or fatal_signal in TIMERS:
                    replies.append(pickle.dumps(Aborted(fatal_signal, reply)))
                else:
                    retried = len(replies)
                self.start(questions[len(replies) :])
        return replies


def _relay(client: Connection) -> None:
    """TensorFlow takes longer over a case than all else does, so two children share a batch."""
    client.send(tf.__version__)
    lanes = Lane(client), Lane(client)
    while True:
        questions = client.recv()
        half = len(questions) // 2 if len(questions) >= SMALLEST_SHARED_BATCH else len(questions)
        shares = [
            (lane, part)
            for lane, part in zip(lanes, (questions[:half], questions[half:]), strict=True)
            if part
        ]
        for lane, part in shares:
            lane.start(part)
        client.send([reply for lane, part in shares for reply in lane.finish(part)])


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    with suppress(EOFError, ConnectionError):
        _relay(Connection(int(sys.argv[1])))
    os._exit(0)
