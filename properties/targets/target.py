"""Supervises an importer under test, so that each request gets an answer even if it crashes or hangs."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Self

import msgspec

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.targets import DEFAULT_TIMEOUT, protocol
from shapesmith.properties.targets.crash_signature import crash_site
from shapesmith.properties.targets.importer import Pace
from shapesmith.properties.targets.process import Process, ProcessCrashed
from shapesmith.properties.targets.protocol import NO_CONTEXT, Answer, Context, Feeds, Greeting, Handshake
from shapesmith.properties.targets.requests import RequestContent, RequestFiles, request_for
from shapesmith.properties.targets.specs import resolve

# A process is replaced, to bound its leaks, once it has been given this many graphs and has
# lived this many times as long as it took to start.
RECYCLE_GRAPHS = 2000
RECYCLE_STARTUPS = 20
MOST_FORKS = 500
GRACE_SECONDS = 2
# The short timeout is this many times the duration of the target's slowest reply, but has a lower limit.
SHORT_TIMEOUT_FACTOR, SHORTEST_TIMEOUT_SECONDS = 10, 0.5
# A bug that sometimes hangs is also sometimes very slow. So during reduction, the short timeout ignores the
# slowest one in this many of the recent replies.
REPLIES_PER_OUTLIER, RECENT_REPLIES = 200, 2000
# To see whether earlier requests caused a crash or a hang, this many of them are replayed in a new process.
REPLAY_LENGTHS = (1, 4, 16, 64, 256, 8192)
MOST_SEQUENCE_REPLAYS, MOST_REMEMBERED_BYTES = 8, 256 << 20


class Target:
    """An Importer that runs in a child process, which is started at once and replaced whenever necessary.

    Any thread may use a Target, but only one thread at a time.
    """

    def __init__(
        self,
        spec: str,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        python: str | None = None,
        options: Mapping[str, str] = {},
        cover: Sequence[str] = (),
        is_installed: bool = False,
    ) -> None:
        self.spec, self.timeout, self.requests = spec, timeout, 0
        self._options = dict(options)
        self._launch = resolve(spec, python, cover, is_installed)
        self._has_hung, self._slowest_reply = False, 0.0
        self._reply_seconds = deque[float](maxlen=RECENT_REPLIES)
        self._sequence_replays, self._hung_after = 0, 0
        self._requests_before_restart: int | None = None
        self._process: Process | None = None
        self._is_serving, self._wants_forks, self._forks = False, False, 0
        self._files = RequestFiles()
        self._recent_requests = deque[RequestContent]()
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop(GRACE_SECONDS)

    def restart(self, *, cold: bool = False) -> None:
        """End the process or fork that serves requests. The next request starts a new one.

        Unless the restart is `cold`, the parent process that makes the forks is kept. A target is served from
        forks only after its first restart, so a target that never needs one never forks.
        """
        self._is_serving, self._wants_forks = False, True
        if self._process and self._forks and not cold:
            self._process.end_fork(GRACE_SECONDS)
        if cold or not (self._process and self._process.can_fork and 0 < self._forks < MOST_FORKS):
            self._stop()

    def ask(
        self, case: Case, feeds: Feeds | None = None, *, context: Context = NO_CONTEXT, pace: Pace = "full"
    ) -> Answer:
        """Ask for the shapes of the case's outputs or, if `feeds` are given, for their values.

        `context` holds the feeds of earlier calls and for calibration. `pace` chooses the timeout, and
        whether a crash or a hang that may not be this graph's fault is retried in a new process. Raises
        UsageError if the target breaks the protocol or cannot be restarted.
        """
        if feeds is None and self._graphs >= RECYCLE_GRAPHS and time.monotonic() >= self._recycle_time:
            self.close()
        if self._served == self._requests_before_restart:
            self.restart()
        earlier = self._served if self._is_serving else 0
        request = RequestContent(case, feeds, context)
        is_short = pace == "known-hang" or (pace in ("short", "reducing") and self._has_hung)
        answer = self._ask_once(request, self._timeout_for(is_short, pace))
        if (pace, answer.kind) in (("known-hang", "timeout"), ("known-crash", "crash")):
            return answer
        is_first_hang = answer.kind == "timeout" and not self._has_hung
        if self._is_serving or not (earlier or is_first_hang):
            return answer
        # Retry: an earlier graph may have damaged that process, and a busy machine can stall any target once.
        sent = list(self._recent_requests)
        is_short = answer.kind == "timeout" and (self._has_hung or pace in ("short", "reducing"))
        again = self._ask_once(request, self._timeout_for(is_short, pace))
        if not self._is_serving:
            self._has_hung |= again.kind == "timeout"
            return answer if answer.kind == again.kind == "timeout" else again
        if pace == "reducing":
            return again
        if repeated := self._replay_sequence(sent):
            return repeated
        may_be_external = answer.kind == "timeout" or answer.message == "killed by SIGKILL"
        return again.but(is_second_try=True) if may_be_external else answer.but(after=earlier)

    def _replay_sequence(self, requests: Sequence[RequestContent]) -> Answer | None:
        """Return the crash or hang that the last few `requests` cause in a new process, or None.

        Short sequences are tried first. The answer holds the crashing sequence in `deadly`. Once this method
        has been called MOST_SEQUENCE_REPLAYS times, it returns None without trying.
        """
        self._sequence_replays += 1
        if self._sequence_replays > MOST_SEQUENCE_REPLAYS:
            return None
        for count in sorted({min(length, len(requests) - 1) for length in REPLAY_LENGTHS} - {0}):
            self.restart()
            for served, asked in enumerate(requests[-count - 1 :]):
                answer = self._ask_once(asked, self._timeout_for(is_short=bool(self._hung_after)))
                if not self._is_serving and served:
                    if answer.kind == "timeout":
                        # The rest of the run must not be spent waiting. If a process has hung after the same
                        # number of requests twice in a row, later processes are replaced at that point.
                        self._requests_before_restart = served if self._hung_after == served else None
                        self._has_hung, self._hung_after = True, served
                    sent = requests[-count - 1 :][: served + 1]
                    return answer.but(after=served, deadly=[one.to_store() for one in sent])
        return None

    def _timeout_for(self, is_short: bool, pace: Pace = "short") -> float:
        """Return a timeout in seconds, before it is scaled to the size of a request.

        It is the user's timeout or, if `is_short`, at most that and derived from the target's slowest reply.
        With the `pace` "reducing", rare very slow replies are ignored.
        """
        if not is_short:
            return self.timeout
        slowest = self._slowest_reply
        if pace == "reducing" and (outliers := len(self._reply_seconds) // REPLIES_PER_OUTLIER):
            slowest = sorted(self._reply_seconds)[-1 - outliers]
        short = SHORT_TIMEOUT_FACTOR * slowest if slowest else self.timeout / 4
        return min(self.timeout, max(short, SHORTEST_TIMEOUT_SECONDS))

    def _ask_once(self, sent: RequestContent, seconds: float) -> Answer:
        """Send one request without a retry, and wait `seconds` for the answer, or longer for a large request.

        After a crash of the process or a hang, restart the target.
        """
        process = self._process if self._process and self._is_serving else self._start()
        seconds *= sent.timeout_factor()
        self.requests += 1
        request = request_for(sent, self.requests, self.handshake, self._files, process.folder)
        is_run, fields = sent.feeds is not None, msgspec.to_builtins(request, builtin_types=[bytes])
        if sent.context.has_large_results and self._launch.forking:  # Only our own runner knows this key.
            fields["shapesmith_large_results"] = True
        self._served += 1
        if not is_run:
            self._graphs += 1
        self._remember(sent)
        began = time.monotonic()
        try:
            reply = process.exchange(msgspec.json.encode(fields), seconds, "id", request.id, is_run)
        except (ProcessCrashed, TimeoutError) as end:
            if isinstance(end, ProcessCrashed):
                answer = Answer("crash", message=str(end))
            else:
                answer = Answer("timeout", message=_with_output(f"no reply within {seconds:.3g} s", process))
            answer = self._with_crash_site(answer.but(chatter=process.output_tail), process)
            self.restart()
            return answer
        except BaseException:
            self._stop()
            raise
        self._reply_seconds.append(time.monotonic() - began)
        self._slowest_reply = max(self._slowest_reply, self._reply_seconds[-1])
        try:
            answer = protocol.read_answer(reply, request.outputs, process.output_tail, is_run)
        except UsageError as error:
            raise UsageError(_with_output(str(error), process)) from None
        return self._with_crash_site(answer, process)

    def _remember(self, sent: RequestContent) -> None:
        """Keep a request so that it can be replayed after a crash. Drop the oldest if there are too many."""
        self._recent_requests.append(sent)
        self._recent_bytes += sent.size()
        while self._recent_bytes > MOST_REMEMBERED_BYTES or len(self._recent_requests) > REPLAY_LENGTHS[-1]:
            self._recent_bytes -= self._recent_requests.popleft().size()

    def _with_crash_site(self, answer: Answer, process: Process) -> Answer:
        """Return the answer with its crash's file and line, if any, unless that is in a `py:` adapter."""
        if answer.kind != "crash":
            return answer
        file, line = crash_site(answer.message, process.output)
        return answer if file == self._launch.adapter_file else answer.but(file=file, line=line)

    def _start(self) -> Process:
        """Start a process, or a new fork of the existing process, and read its handshake."""
        began, command = time.monotonic(), list(self._launch.command)
        if self._wants_forks:
            command += self._launch.forking
        try:
            self._process = process = self._process or Process(command)
        except OSError as error:
            raise UsageError(f"Cannot run {command[0]}: {error.strerror}.") from None
        try:
            self.handshake = self._shake_hands(process)
            _check_options(self._options, self.handshake)
        except BaseException:
            self._stop()
            raise
        self._served, self._graphs, self._is_serving = 0, 0, True
        self._recent_requests.clear()
        self._recent_bytes = 0
        self._recycle_time = began + RECYCLE_STARTUPS * (time.monotonic() - began)
        return process

    def _shake_hands(self, process: Process) -> Handshake:
        handshake_timeout = self._launch.startup_seconds + self.timeout
        expected = f"Expected a line such as {protocol.EXAMPLE_HANDSHAKE}, but"
        try:
            reply = process.exchange(
                msgspec.json.encode(Greeting(1, self._options)), handshake_timeout, "protocol"
            )
            if "shapesmith_fork" in reply:
                self._forks += 1
            return protocol.read_handshake(reply)
        except ProcessCrashed as crash:
            problem = f"{expected} the process ended: {crash}."
        except TimeoutError:
            problem = (
                f"{expected} none came within {handshake_timeout:g} s. Does the target flush its output?"
            )
        except UsageError as error:
            problem = str(error)
        message = _with_output(f"The handshake with {self.spec} failed. {problem}", process)
        raise UsageError(f"{message}\n{self._launch.advice}".strip())

    def _stop(self, grace: float = 0) -> None:
        process, self._process, self._is_serving, self._forks = self._process, None, False, 0
        if process:
            process.stop(grace)


def _check_options(chosen: dict[str, str], handshake: Handshake) -> None:
    """Raise UsageError unless the handshake confirms every option that the user has `chosen`."""
    in_force = ", ".join(f"{name}={value}" for name, value in handshake.options.items()) or "none"
    for name, value in chosen.items():
        if name not in handshake.options:
            raise UsageError(f"{handshake.name} has no option {name!r}. Its options: {in_force}.")
        if handshake.options[name] != value:
            raise UsageError(f"{handshake.name} does not take {name}={value}. It has {in_force} in force.")


def _with_output(message: str, process: Process) -> str:
    """Return `message` followed by the last lines that the process printed, if there are any."""
    last_lines = "".join(f"\n  {line[-300:]}" for line in process.output_tail.splitlines()[-8:])
    return f"{message}\nThe target printed:{last_lines}" if last_lines else message
