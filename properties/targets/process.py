"""A child process that exchanges lines of JSON with its parent, and can neither block nor outlive it."""

import json
import math
import os
import select
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any, cast

from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.process_cleanup import ProcessCleanup
from shapesmith.properties.targets.crash_signature import crash_cause
from shapesmith.properties.targets.protocol_errors import find_malformed_reply, protocol_error

OUTPUT_BYTES = 4096
# A sanitizer's report is long, and its cause stands at the top.
CRASH_OUTPUT_BYTES = 64 << 10
# runner.py writes a line with this key, and the exit status, when one of its forks has ended.
FORK_ENDED = "shapesmith_fork_ended"
LONGEST_LINE, LONGEST_LINE_OF_RESULTS = 32 << 20, 512 << 20
CHUNK_BYTES = 1 << 20
# A grandchild can hold the pipes open after the child has exited, so the child is polled this often.
POLL_MILLISECONDS = 10
# What looks like a malformed reply may be a line of a log, so the real reply gets this long to follow.
SILENCE_SECONDS = 2


class ProcessCrashed(Exception):
    """The process ended without replying."""


class Process:
    """A supervised child process that runs `command`. Stopping it also removes its temporary `folder`."""

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        # The child gets its own process group, so that one signal reaches all its descendants, and Ctrl-C is
        # not taken for a crash. It does not get its own session, in which Linux would give it a full share
        # of the CPU whatever its niceness.
        self._child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, process_group=0
        )
        self.folder = Path(tempfile.mkdtemp(prefix="shapesmith-"))
        self._cleanup = ProcessCleanup(self._child.pid, self.folder)
        self._pipes = cast(list[FileIO], [self._child.stdin, self._child.stdout, self._child.stderr])
        self._stdin, self._stdout, self._stderr = self._pipes
        for stream in self._pipes:
            os.set_blocking(stream.fileno(), False)
        self._poll = select.poll()
        self._poll.register(self._stdout, select.POLLIN)
        self._poll.register(self._stderr, select.POLLIN)
        self._unsent, self._fork_pid = bytearray(), 0
        self._buffer = memoryview(bytearray(CHUNK_BYTES))  # A new buffer for each read would be slower.
        self._unfinished_line = bytearray()
        self._recent_output = b""
        # The next four are reset for each exchange.
        self._ignored_lines = bytearray()  # the lines of standard output that were not the reply
        self._overlong_start = b""  # the start of a line of JSON that was too long
        self._last_output_time = math.inf
        self._longest_line = LONGEST_LINE

    @property
    def output_tail(self) -> str:
        """The last 4 KiB that the child printed since the last request was sent, without the reply."""
        tail = self._recent_output + self._unfinished_line[-OUTPUT_BYTES:]
        return tail[-OUTPUT_BYTES:].decode(errors="replace").strip()

    @property
    def output(self) -> str:
        """The last 64 KiB that the child printed since the last request, enough for a whole crash report."""
        return self._recent_output.decode(errors="replace")

    @property
    def can_fork(self) -> bool:
        """True if the child is alive, with no running fork and no unsent input, so that it can fork again."""
        return not self._fork_pid and not self._unsent and self._child.poll() is None

    def end_fork(self, seconds: float) -> None:
        """Kill the fork that serves requests, if there is one, and wait up to `seconds` for it to end."""
        if self._fork_pid and not self._unsent:
            with suppress(ProcessLookupError):
                os.kill(self._fork_pid, signal.SIGKILL)
            with suppress(ProcessCrashed, TimeoutError, UsageError):
                self.exchange(b"", seconds, "no reply")

    def exchange(
        self, line: bytes, timeout: float, key: str, value: int | None = None, is_run: bool = False
    ) -> dict[str, Any]:
        """Send a line, and return the first JSON object that comes back with `key` (and `value`, if given).

        An empty `line` is not sent. `is_run` says that the request is for an execution, whose reply may be
        longer. Raises ProcessCrashed if the child ends first, TimeoutError after `timeout` seconds, and
        UsageError if the child falls silent after a malformed reply.
        """
        deadline = time.monotonic() + timeout
        self._longest_line = LONGEST_LINE_OF_RESULTS if is_run else LONGEST_LINE
        self._ignored_lines.clear()
        self._overlong_start, self._last_output_time = b"", math.inf
        if line:
            self._unsent += line + b"\n"
        self._recent_output = b""
        while True:
            self._send()
            self._poll.poll(1 if self._unsent else POLL_MILLISECONDS)
            # Both are taken before reading, so that a child's final output is read, and so that a reply
            # counts if it arrived in time.
            status, is_late = self._child.poll(), time.monotonic() > deadline
            reply = None
            for received in self._receive_lines(to_the_end=status is not None):
                message = _json_object(received)
                if reply is None and key in message and value in (None, message[key]):
                    reply, self._fork_pid = message, message.get("shapesmith_fork", self._fork_pid)
                elif FORK_ENDED in message:
                    status, self._fork_pid = message[FORK_ENDED], 0
                elif received:
                    self._record_output(received + b"\n")
                    if len(self._ignored_lines) < LONGEST_LINE:
                        self._ignored_lines += received + b"\n"
            self._record_output(self._read(self._stderr))
            if reply is not None and (status is None or self._child.returncode is not None):
                return reply
            if status is not None:
                ending, cause = _describe_exit(status), crash_cause(self.output)
                raise ProcessCrashed(f"{ending}: {cause}" if cause else ending)
            if is_late or time.monotonic() > self._last_output_time + SILENCE_SECONDS:
                self._last_output_time = math.inf
                self._raise_if_reply_is_malformed(key, value)
            if is_late:
                raise TimeoutError

    def stop(self, grace: float = 0) -> None:
        """Close the input, allow `grace` seconds for a clean end, then kill the whole process group."""
        try:
            self._stdin.close()
            deadline = time.monotonic() + grace
            while self._child.poll() is None and time.monotonic() < deadline:
                self._poll.poll(POLL_MILLISECONDS)
                self._read(self._stdout)
                self._read(self._stderr)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._cleanup.clean_up()
            self._child.wait()
            for stream in self._pipes:
                stream.close()

    def _raise_if_reply_is_malformed(self, key: str, value: int | None) -> None:
        if self._overlong_start:
            raise protocol_error(
                f"a line of at most {self._longest_line >> 20} MiB",
                "a longer one",
                self._overlong_start.decode(errors="replace"),
            )
        output = (self._ignored_lines + self._unfinished_line).decode(errors="replace")
        if error := find_malformed_reply(output, key, value):
            raise error

    def _send(self) -> None:
        if self._unsent:
            with suppress(BrokenPipeError):
                del self._unsent[: self._stdin.write(self._unsent) or 0]

    def _receive_lines(self, to_the_end: bool) -> list[bytes]:
        """Read standard output, and return the lines that are newly complete.

        With `to_the_end`, an unfinished last line counts as complete.
        """
        chunk = self._read(self._stdout)
        if to_the_end:
            chunk += b"\n"
        if chunk:
            self._last_output_time = time.monotonic()
        complete, newline, rest = chunk.rpartition(b"\n")
        lines = []
        if newline:
            lines = (bytes(self._unfinished_line) + complete).split(b"\n")
            self._unfinished_line.clear()
        self._unfinished_line += rest
        if len(self._unfinished_line) > self._longest_line:
            if self._unfinished_line.startswith(b"{"):
                self._overlong_start = bytes(self._unfinished_line[:OUTPUT_BYTES])
            del self._unfinished_line[:-OUTPUT_BYTES]
        return lines

    def _read(self, stream: FileIO) -> bytes:
        count = stream.readinto(self._buffer)  # None if there is nothing yet
        if count == 0:
            with suppress(KeyError):
                self._poll.unregister(stream)
        return bytes(self._buffer[: count or 0])

    def _record_output(self, text: bytes) -> None:
        self._recent_output = (self._recent_output + text)[-CRASH_OUTPUT_BYTES:]


def _json_object(line: bytes) -> dict[str, Any]:
    """Return the JSON object that a line holds, or an empty dict if the line holds anything else."""
    if line.lstrip().startswith(b"{"):
        with suppress(ValueError, RecursionError):
            return cast(dict[str, Any], json.loads(line.decode(errors="replace")))
    return {}


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"killed by {names.get(-status, f'signal {-status}')}"
