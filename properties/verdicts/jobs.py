"""Work that needs a target and TensorFlow, and that can be done wherever there are both."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from shapesmith.properties.verdicts.judge import Judge

Item = TypeVar("Item")
Result = TypeVar("Result")


class Jobs:
    """This class does each job at once, in this process. A subclass hands them to workers.

    So a job and its result must pickle, and the result must not depend on which judge the job is given.
    """

    def __init__(self, judge: Judge) -> None:
        self.judge = judge

    def submit(self, job: Callable[[Judge], Result]) -> Callable[[], Result]:
        """Returns a function that waits for the result."""
        result = job(self.judge)
        return lambda: result

    def map(
        self, job: Callable[[Sequence[Item], Judge], list[Result]], items: Sequence[Item], size: int
    ) -> Iterator[Result]:
        """One job for so many items. The results keep the order of the items."""
        results = [self.submit(partial(job, items[at : at + size])) for at in range(0, len(items), size)]
        for result in results:
            yield from result()
