"""An importer under test: ask it about a graph, and get an answer whatever it does."""

import itertools
import time
from functools import partial
from typing import Self

import msgspec

from shapesmith.properties.model.array import Array
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.targets import DEFAULT_TIMEOUT, protocol
from shapesmith.properties.targets.process import Died, Process
from shapesmith.properties.targets.protocol import Answer, Greeting, Handshake, Request
from shapesmith.properties.targets.specs import resolve

# A process is replaced, to bound its leaks, once it has served this many requests and has
# lived this many times as long as it took to start.
RECYCLE_REQUESTS = 2000
RECYCLE_STARTUPS = 20
GRACE_SECONDS = 2
# A target that has hung may take this many times as long as its slowest reply.
PATIENCE, SHORTEST_WAIT_SECONDS = 10, 0.5


class Target:
    """Starts at once, and again whenever it has to. Any thread may use it, but only one at a time.

    `stray_deaths` counts the processes that died without a graph to blame.
    """

    def __init__(self, spec: str, *, timeout: float = DEFAULT_TIMEOUT, python: str | None = None) -> None:
        self.spec = spec
        self.timeout = timeout
        self.stray_deaths = 0
        self._launch = resolve(spec, python)
        self._has_hung, self._slowest_reply = False, 0.0
        self._ids = itertools.count(1)
        self._process: Process | None = None
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop(GRACE_SECONDS)

    def ask(
        self,
        graph: bytes,
        inputs: dict[str, Tensor],
        outputs: list[str],
        *,
        feeds: dict[str, Array] | None = None,
        patiently: bool = False,
    ) -> Answer:
        """Raises UsageError if the target breaks the protocol or cannot be restarted.

        Once it has hung, its usual pace sets the wait. Only a timeout when asked `patiently` is for certain.
        """
        if self._served >= RECYCLE_REQUESTS and time.monotonic() >= self._recycle_time:
            self.close()
        used = self._process is not None and self._served > 0
        wait = self._usual_wait() if self._has_hung and not patiently else self.timeout
        ask_once = partial(self._ask_once, graph, inputs, outputs, feeds)
        answer = ask_once(wait)
        if used and answer.kind == "crash" and self._process is None:
            # An earlier graph may have damaged that process, so a fresh one gets this graph too.
            answer = ask_once(wait)
            self.stray_deaths += answer.kind != "crash"
        elif answer.kind == "timeout" and not self._has_hung:
            # A busy machine can stall anybody once.
            again = ask_once(self.timeout if patiently else self._usual_wait())
            self._has_hung = again.kind == "timeout"
            return answer if self._has_hung else again
        return answer

    def _usual_wait(self) -> float:
        usual = PATIENCE * self._slowest_reply or self.timeout / 4
        return min(self.timeout, max(usual, SHORTEST_WAIT_SECONDS))

    def _ask_once(
        self,
        graph: bytes,
        inputs: dict[str, Tensor],
        outputs: list[str],
        feeds: dict[str, Array] | None,
        wait: float,
    ) -> Answer:
        process = self._process or self._start()
        number = next(self._ids)
        path = process.folder / f"{number}.pb"
        path.write_bytes(graph)
        request = msgspec.json.encode(
            Request(number, str(path), inputs, outputs, msgspec.UNSET if feeds is None else feeds)
        )
        self._served += 1
        began = time.monotonic()
        try:
            reply = process.exchange(request, wait, "id", number)
        except Died as death:
            self._stop()
            return Answer("crash", message=str(death), chatter=process.chatter)
        except TimeoutError:
            self._stop()
            message = f"no reply within {wait:.3g} s"
            return Answer("timeout", message=_with_chatter(message, process), chatter=process.chatter)
        except BaseException:
            self._stop()
            raise
        self._slowest_reply = max(self._slowest_reply, time.monotonic() - began)
        path.unlink(missing_ok=True)
        try:
            return protocol.read_answer(reply, outputs, process.chatter, is_run=feeds is not None)
        except UsageError as breach:
            raise UsageError(_with_chatter(str(breach), process)) from None

    def _start(self) -> Process:
        began = time.monotonic()
        try:
            self._process = process = Process(self._launch.command)
        except OSError as error:
            raise UsageError(f"Cannot run {self._launch.command[0]}: {error.strerror}.") from None
        try:
            self.handshake = self._shake_hands(process)
        except BaseException:
            self._stop()
            raise
        self._served = 0
        self._recycle_time = began + RECYCLE_STARTUPS * (time.monotonic() - began)
        return process

    def _shake_hands(self, process: Process) -> Handshake:
        allowance = self._launch.startup_seconds + self.timeout
        expected = f"Expected a line such as {protocol.EXAMPLE_HANDSHAKE}, but"
        try:
            reply = process.exchange(msgspec.json.encode(Greeting(1)), allowance, "protocol")
            return protocol.read_handshake(reply)
        except Died as death:
            problem = f"{expected} the process ended: {death}."
        except TimeoutError:
            problem = f"{expected} none came within {allowance:g} s. Does the target flush its output?"
        except UsageError as breach:
            problem = str(breach)
        message = _with_chatter(f"The handshake with {self.spec} failed. {problem}", process)
        raise UsageError(f"{message}\n{self._launch.advice}".strip())

    def _stop(self, grace: float = 0) -> None:
        process, self._process = self._process, None
        if process:
            process.stop(grace)


def _with_chatter(message: str, process: Process) -> str:
    last_lines = "".join(f"\n  {line[-300:]}" for line in process.chatter.splitlines()[-8:])
    return f"{message}\nThe target printed:{last_lines}" if last_lines else message
