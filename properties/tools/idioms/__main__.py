"""Records fixtures/idioms.jsonl from the installed Keras and TensorFlow.

If names of lines are given as arguments, only those lines are traced again.
"""

import multiprocessing
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec

from shapesmith import fixtures
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.oracle import releases
from shapesmith.properties.strategies.idioms.recording import RECORDING, Idiom, idioms
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.tools.idioms.catalogue import CATALOGUE, OPTIMISED
from shapesmith.properties.tools.idioms.layers import KERAS_2_LINES
from shapesmith.properties.tools.idioms.traces import record_line


def _worth_keeping(recorded: Iterable[Idiom]) -> Iterator[Idiom]:
    """Yield the `recorded` idioms, except those from Keras 2 or Grappler that add nothing.

    Such an idiom is dropped if it has the same ops as an earlier one, no ops but Identity, or an op without a
    recipe, which Grappler sometimes writes.
    """
    seen = set[object]()
    for idiom in recorded:
        fused = (op for node in idiom.nodes for op in node.attrs.get("fused_ops", ()))
        form = idiom.has_control_flow, *sorted(op for op in (*idiom.ops, *fused) if op != "Identity")
        is_retraced = idiom.name.startswith(OPTIMISED) or idiom.name.removeprefix("keras2.") in KERAS_2_LINES
        if not is_retraced or (form not in seen and RECIPES.keys() >= set(idiom.ops) and len(form) > 1):
            yield idiom
        seen.add(form)


def main(names: list[str]) -> None:
    releases.require_recorded()
    if unknown := sorted(set(names) - CATALOGUE.keys()):
        raise SystemExit(f"There is no line named {', '.join(unknown)}.")
    by_name = {name: [idiom for idiom in idioms() if idiom.name == name] for name in CATALOGUE}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        traced = dict(zip(names or CATALOGUE, pool.map(record_line, names or CATALOGUE), strict=True))
    failures = [why for why in traced.values() if isinstance(why, str)]
    by_name |= {name: traces for name, traces in traced.items() if not isinstance(traces, str)}
    found = list(_worth_keeping(idiom for variants in by_name.values() for idiom in variants))
    write_bytes(Path(fixtures.__file__).parent / RECORDING, msgspec.json.Encoder().encode_lines(found))
    print(f"{len(found)} idioms of {len(CATALOGUE)} lines")
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main(sys.argv[1:])
