"""What a default `check` makes of each fault in numbers: `python -m ...faulty.hunt_numbers [SEED]`"""

import sys

from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.tests.faulty.miscalculating import FAULTS
from shapesmith.properties.tests.faulty.running import InProcess


def hunt(oracle, faults, seed=0, failures=3):
    """For each fault that is caught: after how many cases, and the findings that its first failures give."""
    runs = {name: Run(Settings(seed=seed), InProcess(fault), oracle) for name, fault in faults.items()}
    caught = {}
    for number, case_seed in enumerate(next(iter(runs.values())).plan.slots(seed, None), 1):
        uncaught = [name for name, run in runs.items() if sum(run.hits().values()) < failures]
        wanted = {op for name in uncaught for op in faults[name].ops.split()}
        if case_seed.spec.chain and not case_seed.spec.size and not wanted.intersection(case_seed.spec.chain):
            continue
        case = case_seed.case()
        for name in uncaught if case and not case.defect else ():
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
