"""A wait for another process, which fails the test where it would hang it."""

import time

# It measures no speed, and is far above what a busy machine needs.
TIMEOUT_SECONDS = 240


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "The condition was never met."
        time.sleep(0.02)
