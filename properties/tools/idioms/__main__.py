"""Records fixtures/idioms.jsonl from the installed Keras and TensorFlow. Given names, only those lines."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec

from shapesmith import fixtures
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.oracle import releases
from shapesmith.properties.strategies.idioms.recording import RECORDING, idioms
from shapesmith.properties.tools.idioms.catalogue import CATALOGUE
from shapesmith.properties.tools.idioms.traces import traces_of


def main(names: list[str]) -> None:
    releases.require_recorded()
    if unknown := sorted(set(names) - CATALOGUE.keys()):
        raise SystemExit(f"There is no line named {', '.join(unknown)}.")
    by_name = {name: [idiom for idiom in idioms() if idiom.name == name] for name in CATALOGUE}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        traced = dict(zip(names or CATALOGUE, pool.map(traces_of, names or CATALOGUE), strict=True))
    failures = [why for why in traced.values() if isinstance(why, str)]
    by_name |= {name: traces for name, traces in traced.items() if not isinstance(traces, str)}
    found = [idiom for variants in by_name.values() for idiom in variants]
    write_bytes(Path(fixtures.__file__).parent / RECORDING, msgspec.json.Encoder().encode_lines(found))
    print(f"{len(found)} idioms of {len(CATALOGUE)} lines")
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main(sys.argv[1:])
