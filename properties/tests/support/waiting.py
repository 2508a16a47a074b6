"""Waiting for another process, with a deadline, so that a test fails instead of hanging."""

import time

# The deadline is no test of speed, so it is far above what a busy machine needs.
TIMEOUT_SECONDS = 240


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "The condition was never met."
        time.sleep(0.02)
