"""Records the ops' signatures and the corpus of `--recorded` cases from the installed TensorFlow.

Each argument is the folder of a finding that has been fixed. Its graph is added to the regression cases.
"""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from math import prod
from pathlib import Path

import msgspec

from shapesmith import fixtures
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import features_of
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.oracle import releases
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import Numbers, Truth
from shapesmith.properties.running import recorded
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.draft import SCAFFOLDING
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.protocol import Handshake

FOLDER = Path(fixtures.__file__).parent
# An op's quota of cases grows with its recipe's weight. Its cases with SCAFFOLDING count apart.
FEWEST_PER_OP, CASES_PER_WEIGHT, IN_COMPANY = 6, 0.5, 4
LARGEST_GRAPH_BYTES, MOST_NUMBERS = 1500, 256


def record_signatures() -> None:
    for tool, name in (("signatures", registry.RECORDING), ("kernels", registry.KERNELS)):
        command = [sys.executable, "-m", f"shapesmith.properties.tools.{tool}"]
        write_bytes(FOLDER / name, subprocess.run(command, capture_output=True, check=True).stdout)


def choose_cases() -> dict[str, list[Case]]:
    """Return the cases to record for `--recorded`, by the name of their file, such as "single_ops".

    Every recorded case stays, because users' baselines know it. A case of a default check is added if its
    op's quota is not used up, or if it has a feature that no earlier case has.
    """
    everything = plan(Handshake("everything", ""))
    parts = {part: [record.case() for record in recorded.records(part)] for part in recorded.PARTS}
    kept = [case for cases in parts.values() for case in cases]
    quotas = Counter(
        {op: max(FEWEST_PER_OP, int(RECIPES[op].weight * CASES_PER_WEIGHT)) for op in everything.ops}
    )
    quotas.subtract(op for case in kept for op in {node.op for node in graphdef.all_nodes(case.graph_def)})
    quotas.update({f"{op} in company": IN_COMPANY for op in everything.ops})
    seen = {case.serialized for case in kept}
    features = {name for case in kept for name in features_of(case, {})}
    for slot in everything.slots(0, None):
        case = slot.case()
        if case and not case.is_tentative and (slot.spec.plain or len(case.serialized) < LARGEST_GRAPH_BYTES):
            key = f"{case.built_for} in company" if SCAFFOLDING in slot.spec.features else str(case.built_for)
            if case.serialized not in seen and (quotas[key] > 0 or not features >= features_of(case, {})):
                parts[_part_for(case)].append(case)
            seen.add(case.serialized)
            features.update(features_of(case, {}))
            quotas[key] -= 1
    return parts


def _part_for(case: Case) -> str:
    if case.defect:
        return "invalid_graphs"
    return "single_ops" if case.built_for else "whole_graphs"


def write(part: str, cases: Iterable[Case], oracle: Oracle) -> None:
    """Write fixtures/corpus/`part`.jsonl, with TensorFlow's truth for each distinct case.

    Disputed cases are left out, since they count against no target.
    """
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
    """Return the truth, without its feeds and results if they have more than `MOST_NUMBERS` elements."""
    arrays = [*truth.numbers.feeds.values(), *truth.numbers.results.values()] if truth.numbers else []
    is_large = sum(prod(array.shape) for array in arrays) > MOST_NUMBERS
    return truth.with_numbers(Numbers(left_out="too large")) if is_large else truth


def main(fixed: list[str]) -> None:
    releases.require_recorded()
    record_signatures()
    parts = choose_cases()
    parts["regressions"] += [Finding.read(Path(folder)).case.case() for folder in fixed]
    with Oracle() as oracle:
        for part, cases in parts.items():
            write(part, cases, oracle)


if __name__ == "__main__":
    main(sys.argv[1:])
