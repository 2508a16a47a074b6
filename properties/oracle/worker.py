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

from shapesmith.properties.oracle.freezing import frozen
from shapesmith.properties.oracle.questions import Aborted, Bug, Question
from shapesmith.properties.oracle.witnesses import examine

# TensorFlow keeps every kernel that it has made, so a child is replaced after this many cases.
CASES_PER_CHILD = 4000
# Ends the replies to one question.
DONE = b""


class Child:
    def __init__(self, client: Connection) -> None:
        self.connection, theirs = Pipe()
        self.served, self.pid = 0, os.fork()
        if self.pid == 0:
            client.close()
            self.connection.close()
            with suppress(EOFError, ConnectionError):
                _serve(theirs)
            os._exit(0)
        theirs.close()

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
            except Exception:
                connection.send(Bug(traceback.format_exc()))
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.alarm(0)
            connection.send_bytes(DONE)


def _replies(question: Question) -> Iterator[object]:
    signal.setitimer(signal.ITIMER_PROF, question.cpu_seconds)
    signal.alarm(int(10 * question.cpu_seconds) + 60)  # A deadlock takes no CPU time.
    return iter([frozen(question.case, question.freezing)]) if question.freezing else examine(question)


def _relay(client: Connection) -> None:
    client.send(tf.__version__)
    child = None
    while True:
        questions, replies = client.recv(), list[bytes]()
        while len(replies) < len(questions):
            child, reply = child or Child(client), b""
            try:
                child.connection.send(questions[len(replies) :])
                while len(replies) < len(questions):
                    while fuller := child.connection.recv_bytes():
                        reply = fuller
                    replies.append(reply)
                    reply, child.served = b"", child.served + 1
            except (EOFError, ConnectionError):
                death = child.end()
                # An earlier case or another process may have killed it, so a fresh child gets this case too.
                if reply or not child.served or death in (signal.SIGPROF, signal.SIGALRM):
                    replies.append(
                        reply or pickle.dumps(Aborted((death and signal.strsignal(death)) or "exit"))
                    )
                child = None
        client.send(replies)
        if child and child.served > CASES_PER_CHILD:
            child.end()
            child = None


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    with suppress(EOFError, ConnectionError):
        _relay(Connection(int(sys.argv[1])))
    os._exit(0)
