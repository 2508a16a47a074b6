"""Tries the mutants, lists those that survive, and counts the fates."""

import gc
import os
import pickle
import random
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.tools.mutation import evidence
from shapesmith.properties.tools.mutation.evidence import Recorded
from shapesmith.properties.tools.mutation.killing import Fate, fates
from shapesmith.properties.tools.mutation.mutants import Mutant, files, mutants_of

# Nearly every case reaches the lines that all rules share. A mutant there meets so many, evenly spread.
MOST_CASES = 3000


def _recorded(keep: Path | None) -> Recorded:
    if keep and keep.exists():
        return list(pickle.loads(keep.read_bytes()))
    recorded = evidence.record()
    if keep:
        keep.write_bytes(pickle.dumps(recorded))
    return recorded


def main(
    sample: Annotated[int | None, typer.Option(min=1, help="Try only this many mutants.")] = None,
    seed: Annotated[int, typer.Option(help="Chooses the sample.")] = 0,
    jobs: Annotated[int, typer.Option(min=1)] = os.cpu_count() or 1,
    keep: Annotated[Path | None, typer.Option(help="Keep the recorded cases here for the next run.")] = None,
) -> None:
    listed = evidence.refused_contradictions() + evidence.corners()
    recorded = listed + _recorded(keep)
    reached = evidence.coverage(recorded)

    def cases_for(mutant: Mutant) -> Recorded:
        if not mutant.lines:
            return recorded
        numbers = sorted(set().union(*(reached.get((str(mutant.path), line), ()) for line in mutant.lines)))
        spread = numbers[:: len(numbers) // MOST_CASES + 1]
        return [recorded[n] for n in sorted({*spread, *(n for n in numbers if n < len(listed))})]

    mutants = [mutant for path in files() for mutant in mutants_of(path)]
    random.Random(seed).shuffle(mutants)
    print(f"{len(mutants[:sample])} of {len(mutants)} mutants, against {len(recorded)} cases", flush=True)
    gc.freeze()  # Or each trial would copy all memory, by collecting it.
    counts: Counter[str] = Counter()
    trials = chain([(None, recorded)], ((mutant, cases_for(mutant)) for mutant in mutants[:sample]))
    for mutant, fate in fates(trials, jobs):
        if mutant:
            counts[fate.name.lower()] += 1
            if fate == Fate.SURVIVED:
                print(f"[{counts.total()}] {mutant}", flush=True)
        elif fate != Fate.SURVIVED:
            raise SystemExit(f"The reference itself does not pass: {fate.name}")
    print(f"{1 - counts['survived'] / counts.total():.1%} killed: {dict(counts)}")


typer.run(main)
