"""Kills a child's whole process group when the parent ends, even if the parent is killed by SIGKILL."""

import subprocess
from pathlib import Path

# The script waits on its standard input, which closes however the parent ends. This needs no signal handler,
# so any thread may start the script.
SCRIPT = 'read _; kill -s KILL -- "-$1"; shift; rm -rf -- "$@"'


class ProcessCleanup:
    """A watchdog that kills the process group of `leader` and removes the `folders`.

    The watchdog acts when `clean_up` is called or this process ends. `leader` must have a group of its own.
    """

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
