"""Prints how many examples the pytest properties draw, and which faults in shapes those examples miss.

python -m shapesmith.properties.tests.faulty.under_pytest [SEED]

Until a property fails, its examples do not depend on the target's answers. So pytest runs once, as a user
runs it, with this module as a plugin that records the examples. Then each example is tried on every fault.
"""

import os
import pickle
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from shapesmith.properties.graph.case import Case
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.suite.session import Suite
from shapesmith.properties.tests.faulty import FAULTS
from shapesmith.properties.tests.faulty.hunt import caught_among

RECORDING = "examples.pickle"
_examples = defaultdict[str, list[Case]](list)


def examples_by_property(seed: int, *selection: str) -> dict[str, list[Case]]:
    """Run pytest with the arguments in `selection`, and return the cases that each property has judged."""
    command = [sys.executable, "-m", "pytest", "-q", "--pyargs", "shapesmith.properties", *selection]
    command += ["-p", __spec__.name, "--shapesmith-target", "reference", "--shapesmith-seed", str(seed)]
    with TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, check=True)
        return pickle.loads(Path(folder, RECORDING).read_bytes())


@pytest.fixture(scope="session", autouse=True)
def _recording():
    conforms = Suite.conforms

    def recorded(suite, case):
        trial = conforms(suite, case)
        _examples[os.environ["PYTEST_CURRENT_TEST"].split("::")[1].split()[0]].append(trial.case)
        return trial

    Suite.conforms = recorded
    yield
    Path(RECORDING).write_bytes(pickle.dumps(dict(_examples)))


if __name__ == "__main__":
    by_property = examples_by_property(int(sys.argv[1]) if sys.argv[1:] else 0)
    cases = [case for examples in by_property.values() for case in examples]
    ops = {node.op for case in cases for node in case.graph_def.node}.union(*(case.ops for case in cases))
    with Oracle() as oracle:
        caught = caught_among(cases, FAULTS, oracle)
    print(f"{len(cases)} examples, {len({case.identity for case in cases})} distinct, with {len(ops)} ops.")
    print(f"They catch {len(caught)} of {len(FAULTS)} faults, and miss:", *sorted(FAULTS.keys() - caught))
