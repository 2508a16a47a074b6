"""Tries the mutants, lists those that survive, and counts the results."""

import gc
import os
import pickle
import random
import re
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.tests.mutation_testing import evidence, own_tests
from shapesmith.properties.tests.mutation_testing.evidence import Recorded
from shapesmith.properties.tests.mutation_testing.killing import Evidence, MutantResult, results
from shapesmith.properties.tests.mutation_testing.mutants import Mutant, files, mutants_of

# A mutant is tried on at most this many cases. Nearly every case reaches the lines that all rules share.
MOST_CASES = 3000


def _load_or_record(keep: Path | None) -> Recorded:
    """Return the cases with TensorFlow's answers, from the file `keep` if it exists. Else record them."""
    if keep and keep.exists():
        return list(pickle.loads(keep.read_bytes()))
    recorded = evidence.record()
    if keep:
        keep.write_bytes(pickle.dumps(recorded))
    return recorded


def _survivors_in(mutants: list[Mutant], output: str) -> list[Mutant]:
    """Return the mutants that an earlier `output` lists. They are matched by file and text, as lines move."""
    listed = set(re.findall(r"(\w+\.py):\d+: (.*)", output))
    return [mutant for mutant in mutants if (mutant.path.name, mutant.change) in listed]


def main(
    sample: Annotated[int | None, typer.Option(min=1, help="Try only this many mutants.")] = None,
    seed: Annotated[int, typer.Option(help="Chooses the sample.")] = 0,
    jobs: Annotated[int, typer.Option(min=1)] = os.cpu_count() or 1,
    keep: Annotated[Path | None, typer.Option(help="Keep the recorded cases here for the next run.")] = None,
    again: Annotated[Path | None, typer.Option(help="Try only the survivors in this earlier output.")] = None,
) -> None:
    listed = evidence.refused_contradictions() + evidence.corners() + evidence.manual()
    drawn = _load_or_record(keep)
    # Similar cases are recorded together. Shuffled, they kill a mutant sooner.
    recorded = listed + random.Random(0).sample(drawn, len(drawn))
    cases, tests = evidence.reach(recorded), own_tests.reach()

    def evidence_for(mutant: Mutant) -> Evidence:
        return Evidence([recorded[n] for n in sorted(cases.of(mutant))[:MOST_CASES]], tests.of(mutant))

    mutants = [mutant for path in files() for mutant in mutants_of(path)]
    random.Random(seed).shuffle(mutants)
    chosen = _survivors_in(mutants, again.read_text()) if again else mutants[:sample]
    print(f"{len(chosen)} of {len(mutants)} mutants, against {len(recorded)} cases", flush=True)
    gc.freeze()  # Otherwise the garbage collector would make each forked trial copy all memory.
    counts: Counter[str] = Counter()
    trials = chain([(None, Evidence(recorded, None))], ((mutant, evidence_for(mutant)) for mutant in chosen))
    for mutant, result in results(trials, jobs):
        if mutant:
            counts[result.name.lower()] += 1
            if result == MutantResult.SURVIVED:
                print(f"[{counts.total()}] {mutant}", flush=True)
        elif result != MutantResult.SURVIVED:
            raise SystemExit(f"The reference itself does not pass: {result.name}")
    print(f"{1 - counts['survived'] / counts.total():.1%} killed: {dict(counts)}")


typer.run(main)
