"""The process that holds TensorFlow. Its argument is the file descriptor of a socket to the client.

The worker imports TensorFlow once, and answers from forked children, so that a crash costs a fork and not an
import. Only the worker talks to the client, so each question gets one reply whatever happens to a child.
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
# The limit for one question.
CPU_SECONDS = 600
TIMERS = (signal.SIGPROF, signal.SIGALRM, signal.SIGVTALRM)
# This message ends the replies to one question.
DONE = b""


class Child:
    """A forked process that answers questions over its own connection."""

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
        """Kill the child, and return the signal that ended it: SIGKILL, unless it had already ended."""
        os.kill(self.pid, signal.SIGKILL)
        self.connection.close()
        return os.waitpid(self.pid, 0)[1] & 0x7F


def _serve(connection: Connection) -> None:
    """Answer questions for ever, in a child. Each gets one or more replies, and then an empty message."""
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
    """Start the question's timers, and return its replies, each more complete than the one before."""
    loop_timeout.loop_seconds, seconds = question.loop_seconds, max(CPU_SECONDS, question.loop_seconds)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.alarm(int(10 * seconds))  # A deadlock takes no CPU time.
    if question.wants_results:
        return iter([results(question.case)])
    if question.freezing:
        return iter([frozen(question.case, question.freezing)])
    return examine(question)


class Lane:
    """Answers questions in order, in a child that is replaced when it crashes or has served too many."""

    def __init__(self, client: Connection) -> None:
        self._client = client
        self._child: Child | None = None

    def start(self, questions: list[bytes]) -> None:
        """Send the questions to the child, which is forked first if necessary."""
        if self._child and self._child.served > CASES_PER_CHILD:
            self._child.end()
            self._child = None
        self._child = self._child or Child(self._client)
        with suppress(ConnectionError):  # `finish` then fails to receive, and handles the crash.
            self._child.connection.send(questions)

    def finish(self, questions: list[bytes]) -> list[bytes]:
        """Wait for the questions that were given to `start`, and return the last reply to each."""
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
                # An earlier case or another process may be the cause, so a fresh child retries this case.
                if retried == len(replies) or fatal_signal in TIMERS:
                    replies.append(pickle.dumps(Aborted(fatal_signal, reply)))
                else:
                    retried = len(replies)
                self.start(questions[len(replies) :])
        return replies


def _relay(client: Connection) -> None:
    """Pass the client's questions to children, and their replies back, for ever.

    TensorFlow takes longer over a case than everything else does, so two children share a large batch.
    """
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
