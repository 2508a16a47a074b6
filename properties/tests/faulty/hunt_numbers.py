"""Prints after how many cases a default check catches each fault in numbers, and any wrongly blamed ops.

python -m shapesmith.properties.tests.faulty.hunt_numbers [SEED]
"""

import sys

from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.tests.faulty.miscalculating import FAULTS
from shapesmith.properties.tests.faulty.running import InProcess


def hunt(oracle, faults, seed=0, failures=3):
    """Return, for each fault that is caught, the number of the first case that shows it, and its findings.

    A fault is tried until it has failed on `failures` cases.
    """
    runs = {name: Run(Settings(seed=seed), InProcess(fault), oracle) for name, fault in faults.items()}
    caught = {}
    for number, case_seed in enumerate(next(iter(runs.values())).plan.slots(seed, None), 1):
        pending = [name for name, run in runs.items() if sum(run.hits().values()) < failures]
        wanted = {op for name in pending for op in faults[name].ops.split()}
        if case_seed.spec.chain and not case_seed.spec.size and not wanted.intersection(case_seed.spec.chain):
            continue
        case = case_seed.case()
        if not case or case.defect:
            continue
        for name in pending:
            if set(faults[name].ops.split()) <= set(case.ops):
                trial = runs[name].judge.trial(case)
                if trial.verdict == "wrong-values" and runs[name].record(trial).bucket:
                    caught.setdefault(name, number)
    return {
        name: (number, [one.finding for one in runs[name].triage.buckets]) for name, number in caught.items()
    }


if __name__ == "__main__":
    with Oracle() as oracle:
        found = hunt(oracle, FAULTS, *map(int, sys.argv[1:]))
    for name, fault in FAULTS.items():
        number, findings = found.get(name, ("missed", []))
        blamed = {" ".join(finding.case.case().ops) for finding in findings}
        print(name, number, *(f"blames {ops}" for ops in blamed - {fault.ops}))
