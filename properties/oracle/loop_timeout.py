"""A limit on each run of a loop. Nothing can interrupt TensorFlow's executor, so a timer ends the process."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# In CPU time. 0 is no limit.
loop_seconds = 0.0


@contextmanager
def limited() -> Iterator[None]:
    signal.setitimer(signal.ITIMER_VIRTUAL, loop_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
