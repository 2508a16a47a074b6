"""Prints after how many cases a default strict check catches each fault in shapes.

python -m shapesmith.properties.tests.faulty [SEED]...
"""

import sys

from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.tests.faulty import FAULTS, MAY_BE_MISSED
from shapesmith.properties.tests.faulty.hunt import hunt

seeds = [*map(int, sys.argv[1:])] or range(5)
with Oracle() as oracle:
    columns = [hunt(oracle, FAULTS, seed) for seed in seeds]
rows = [["Fault", "Verdict", *(f"Seed {seed}" for seed in seeds)], ["---", "---", *["--:"] * len(seeds)]]
for name, fault in FAULTS.items():
    rows.append([f"`{name}`", fault.verdict, *(str(caught.get(name, "missed")) for caught in columns)])
for row in rows:
    print(f"| {' | '.join(row)} |")
sys.exit(any(FAULTS.keys() - MAY_BE_MISSED - caught.keys() for caught in columns))
