"""What campaigns of the same length reach and find, with feedback and without, on three seeds.

python -m shapesmith.properties.tools.benchmarks.campaigns TARGET --examples 20 [more options of fuzz]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SEEDS = (1, 2, 3)


def campaign(arguments: list[str]) -> str:
    with tempfile.TemporaryDirectory() as out:
        program = str(Path(sys.executable).with_name("shapesmith"))
        command = [program, "fuzz", *arguments, "--time", "1h", "--out", out]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        report = json.loads(Path(out, "report.json").read_text())
    groups = {finding["group"] for finding in report["findings"]}
    return f"{report['cases']} cases, {report['reached']} items reached, {len(groups)} groups of findings"


if __name__ == "__main__":
    for flag in ("--feedback", "--no-feedback"):
        for seed in SEEDS:
            print(flag, seed, campaign([*sys.argv[1:], flag, "--seed", str(seed)]), flush=True)
