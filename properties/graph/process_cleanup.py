"""Ending a child's whole process group with its parent, even if that is killed by SIGKILL."""

import subprocess
from pathlib import Path

# Its input closes however the parent ends. With no signal handler, any thread will do.
SCRIPT = 'read _; kill -s KILL -- "-$1"; shift; rm -rf -- "$@"'


class ProcessCleanup:
    """`leader` is a process in a group of its own. The `folders` are removed with it."""

    def __init__(self, leader: int, *folders: Path) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", SCRIPT, "shapesmith-janitor", str(leader), *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def clean_up(self) -> None:
        if self._shell.returncode is None:
            self._shell.communicate(b"\n")
