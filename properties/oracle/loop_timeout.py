"""A time limit on each execution of a graph that has a loop.

Nothing can interrupt TensorFlow's executor, so a timer ends the whole process.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# The limit in seconds of CPU time, which the worker sets for each question. 0 means no limit.
loop_seconds = 0.0


@contextmanager
def limited() -> Iterator[None]:
    """End the process with SIGVTALRM if the block takes more CPU time than this module's `loop_seconds`."""
    signal.setitimer(signal.ITIMER_VIRTUAL, loop_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
