"""The estimate of how much time a run has left."""

from collections import deque

# The start of a run says little of the rest, so a forecast waits for this share or for this time.
SMALLEST_SHARE, FEWEST_SECONDS = 0.15, 120


class Forecast:
    """Estimates the remaining time from the pace in the later half of the time so far.

    The earlier half is ignored because a run starts slowly. If the later half was the slower one, the target
    has probably stalled on a few cases, and the pace of the whole run counts instead.
    """

    def __init__(self) -> None:
        # Each sample is the elapsed seconds, with the share that was done by then.
        self._samples = deque[tuple[float, float]]()

    def note(self, spent: float, done: float) -> None:
        """Record that the share `done` of the run, from 0 to 1, was complete after `spent` seconds."""
        if not self._samples or spent >= self._samples[-1][0] + 1:
            self._samples.append((spent, done))
        while len(self._samples) > 2 and self._samples[1][0] <= spent / 2:
            self._samples.popleft()

    def seconds_left(self) -> float | None:
        """Return the estimated seconds to go, or None if it is too early, or the run is stalled or done."""
        if not self._samples:
            return None
        (then, done_then), (spent, done) = self._samples[0], self._samples[-1]
        if not done_then < done < 1 or (done < SMALLEST_SHARE and spent < FEWEST_SECONDS):
            return None
        return (1 - done) * min((spent - then) / (done - done_then), spent / done)

    def __str__(self) -> str:
        if (seconds := self.seconds_left()) is None:
            return ""
        return f"about {seconds:.0f} s left" if seconds < 100 else f"about {seconds / 60:.0f} min left"
