"""The process that holds TensorFlow: `python -m shapesmith.properties.oracle.worker SOCKET_FD`.

It imports TensorFlow once and answers from a forked child, so that an abort costs a fork and not an import.
"""

import gc
import os
import resource
import signal
import sys
import traceback
from multiprocessing.connection import Connection

import tensorflow as tf

from shapesmith.properties.oracle.witnesses import examine

SECONDS_PER_CASE = 60
# TensorFlow keeps every kernel that it has made, so a child retires after this many cases.
CASES_PER_CHILD = 4000
RETIRED, CLOSED = 0, 3


def serve(connection: Connection) -> int:
    """Answer lists of (case, claims) with lists of truths, or with the traceback of a bug of ours."""
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    served = 0
    try:
        while served < CASES_PER_CHILD:
            questions = connection.recv()
            reply: object
            try:
                truths = []
                for case, claims in questions:
                    signal.alarm(SECONDS_PER_CASE + len(case.nodes))
                    truths.append(examine(case, claims))
                reply = truths
            except Exception:
                reply = traceback.format_exc()
            signal.alarm(0)
            connection.send(reply)
            served += len(questions)
    except (EOFError, ConnectionError):
        return CLOSED
    return RETIRED


def main(connection: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    connection.send(tf.__version__)
    status = RETIRED
    while status != CLOSED:
        if (child := os.fork()) == 0:
            os._exit(serve(connection))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in (RETIRED, CLOSED):
            connection.send(None)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
    os._exit(0)
