"""A check from an empty cache, beside the same check once more. The arguments are those of `check`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from shapesmith.properties.tools.benchmarks.check import SHAPESMITH, report_in, timed


def main(arguments: list[str]) -> None:
    with TemporaryDirectory() as scratch:
        cache, folders = Path(scratch, "cache"), [Path(scratch, "first"), Path(scratch, "second")]
        first, second = (timed([SHAPESMITH, "check", *arguments], out, cache) for out in folders)
        is_same = report_in(folders[0]) == report_in(folders[1])
        megabytes = sum(file.stat().st_size for file in cache.rglob("*")) / 1e6
    print(f"The first check: {first}\nThe second: {second}\nThe cache holds {megabytes:.0f} MB.")
    print(f"The second takes {second.cpu_seconds / first.cpu_seconds:.2f} of the CPU time.", end=" ")
    print("The reports are the same." if is_same else "The reports differ.")


if __name__ == "__main__":
    main(sys.argv[1:])
