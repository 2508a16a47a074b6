"""Records the fixtures from the installed TensorFlow: the ops' signatures, and the corpus.

Each folder given is a finding that has been fixed. It joins the regression cases.
"""

import subprocess
import sys
from collections.abc import Iterable
from math import prod
from pathlib import Path

import msgspec

from shapesmith import fixtures
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph import registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import features_of
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import Numbers, Truth
from shapesmith.properties.running import recorded
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.protocol import Handshake

FOLDER = Path(fixtures.__file__).parent
# The corpus is the first case of each feature in a default check, and so many of each op's first cases.
FEWEST_PER_OP, CASES_PER_WEIGHT, WHOLE_GRAPHS, IDIOMS = 6, 0.5, 110, 150
LARGEST_GRAPH_BYTES, MOST_NUMBERS = 1500, 256


def record_signatures() -> None:
    for tool, name in (("signatures", registry.RECORDING), ("kernels", registry.KERNELS)):
        command = [sys.executable, "-m", f"shapesmith.properties.tools.{tool}"]
        write_bytes(FOLDER / name, subprocess.run(command, capture_output=True, check=True).stdout)


def draw() -> dict[str, list[Case]]:
    everything = plan(Handshake("everything", ""))
    room: dict[tuple[str, ...], int] = {
        (op,): max(FEWEST_PER_OP, int(RECIPES[op].weight * CASES_PER_WEIGHT)) for op in everything.ops
    }
    room |= {(): WHOLE_GRAPHS, ("idioms",): IDIOMS}
    parts: dict[str, list[Case]] = {part: [] for part in recorded.PARTS}
    seen, features = set[bytes](), set[str]()
    for seed in sorted(everything.slots(0, None), key=lambda seed: seed.spec.chain):
        chain = seed.spec.chain if seed.spec.size <= 1 else ()
        share = ("idioms",) if seed.spec.realistic else chain
        case = seed.case()
        if (
            case
            and case.serialized not in seen
            and (seed.spec.plain or len(case.serialized) < LARGEST_GRAPH_BYTES)
            and (room[share] > 0 or not features.issuperset(features_of(case, {})))
        ):
            seen.add(case.serialized)
            features.update(features_of(case, {}))
            room[share] -= 1
            parts["invalid_graphs" if case.defect else "single_ops" if chain else "whole_graphs"].append(case)
    return parts


def write(part: str, cases: Iterable[Case], oracle: Oracle) -> None:
    """Disputed cases are left out, since they can be held against nobody."""
    cases = list({(case.serialized, case.outputs): case for case in cases}.values())
    truths = oracle.submit(Question(case, numbers="thorough", in_half=True) for case in cases).result()
    records = [
        Record.of(case, _with_few_numbers(truth))
        for case, truth in zip(cases, truths, strict=True)
        if truth.status != "disputed"
    ]
    lines = map(msgspec.json.encode, [recorded.Header(oracle.version), *records])
    write_bytes(FOLDER / "corpus" / f"{part}.jsonl", b"".join(line + b"\n" for line in lines))
    print(f"{part}: {len(records)} cases")


def _with_few_numbers(truth: Truth) -> Truth:
    arrays = [*truth.numbers.feeds.values(), *truth.numbers.results.values()] if truth.numbers else []
    is_large = sum(prod(array.shape) for array in arrays) > MOST_NUMBERS
    return truth.with_numbers(Numbers(left_out="too large")) if is_large else truth


def main(fixed: list[str]) -> None:
    record_signatures()
    parts = draw()
    kept = recorded.records("regressions") + [Finding.read(Path(folder)).case for folder in fixed]
    parts["regressions"] = [record.case() for record in kept]
    with Oracle() as oracle:
        for part, cases in parts.items():
            write(part, cases, oracle)


if __name__ == "__main__":
    main(sys.argv[1:])
