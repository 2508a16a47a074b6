"""Runs jobs: functions that need a target and TensorFlow, and can run in any process that has both."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from shapesmith.properties.verdicts.judge import Judge

Item = TypeVar("Item")
Result = TypeVar("Result")


class Jobs:
    """Runs each job at once, in this process. A subclass hands the jobs to workers.

    A job and its result must therefore pickle, and the result must not depend on which judge the job is
    given.
    """

    def __init__(self, judge: Judge) -> None:
        self.judge = judge

    def submit(self, job: Callable[[Judge], Result]) -> Callable[[], Result]:
        """Start the job, and return a function that waits for its result."""
        result = job(self.judge)
        return lambda: result

    def map(
        self, job: Callable[[Sequence[Item], Judge], list[Result]], items: Sequence[Item], size: int
    ) -> Iterator[Result]:
        """Run `job` on batches of `size` items, and yield the results in the order of the items."""
        results = [self.submit(partial(job, items[at : at + size])) for at in range(0, len(items), size)]
        for result in results:
            yield from result()
