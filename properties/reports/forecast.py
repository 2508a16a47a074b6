"""How long a run still has to go."""

from collections import deque

# The start of a run says little of the rest, so there is no forecast before this share or this time.
SMALLEST_SHARE, FEWEST_SECONDS = 0.15, 120


class Forecast:
    """It goes by the pace in the later half of the time so far, since a run starts slowly."""

    def __init__(self) -> None:
        # The seconds that were spent, each with the share that was done by then.
        self._samples = deque[tuple[float, float]]()

    def note(self, spent: float, done: float) -> None:
        if not self._samples or spent >= self._samples[-1][0] + 1:
            self._samples.append((spent, done))
        while len(self._samples) > 2 and self._samples[1][0] <= spent / 2:
            self._samples.popleft()

    def seconds_left(self) -> float | None:
        if not self._samples:
            return None
        (then, done_then), (spent, done) = self._samples[0], self._samples[-1]
        if not done_then < done < 1 or (done < SMALLEST_SHARE and spent < FEWEST_SECONDS):
            return None
        return (1 - done) * (spent - then) / (done - done_then)

    def __str__(self) -> str:
        if (seconds := self.seconds_left()) is None:
            return ""
        return f"about {seconds:.0f} s left" if seconds < 100 else f"about {seconds / 60:.0f} min left"
