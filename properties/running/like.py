"""The source of `--like`: idioms made of a model's own chains of ops, with their attributes and sizes."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path

import msgspec

from shapesmith.properties.graph.conventions import MOST_FLOATS
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.graphdef import data_inputs, producer
from shapesmith.properties.graph.weights import without_computed_numbers, without_learned_numbers
from shapesmith.properties.models.paths import check_model_files
from shapesmith.properties.models.pieces import Pieces
from shapesmith.properties.models.reading import Model, Reader
from shapesmith.properties.models.selection import Selection
from shapesmith.properties.reports.sentences import counted, some
from shapesmith.properties.running.case_source import CaseSource, Remarks, RunSoFar
from shapesmith.properties.running.check import source_from_seeds
from shapesmith.properties.strategies.choices import Choices
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.idioms.distilling import distilled
from shapesmith.properties.strategies.idioms.recording import Idiom, evaluated
from shapesmith.properties.strategies.idioms.repertoire import Repertoire
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.strategies.sources import Array

MOST_ELEMENTS = 1 << 22
# An idiom is one step of the model (see models/pieces.py) with the steps that lead to it, up to one of these
# depths. The deepest idiom that fits the scope is taken.
DEPTHS = (7, 3, 2, 1, 0)
MOST_STEPS = 8
# Without --examples, each idiom gets this many mutated cases, up to a limit on their total.
VARIED_PER_IDIOM, MOST_VARIED = 10, 400


def cases_like(
    run: RunSoFar, path: Path, selection: Selection, examples: int | None, seconds: float
) -> CaseSource:
    """Return the CaseSource of `check --like`: idioms cut from the model at `path`, unchanged, then mutated.

    `examples` is the number of mutated cases for each op, or None for a default. The cases end after
    `seconds`.
    """
    reader = Reader(run.judge, selection)
    models = reader.read([path])
    remarks = Remarks([*reader.notes, *(f"No graph is generated for {part}." for part in reader.unjudged)])
    scope, repertoire = _repertoire(run, models)
    ops, seed = scope.ops, run.seed
    drawn = {op for idiom in repertoire.whole for op in idiom.ops} & ops
    model_ops = {op for model in models for op in model.case.ops}
    if others := sorted(model_ops - drawn - {"NoOp"}):
        remarks.notes.append(
            f"No generated graph has these ops of {path}: {', '.join(others)}. Use --model to test them."
        )
    testable = tuple(op for op in run.plan.ops if op in drawn)
    plan = replace(run.plan, ops=testable, required=frozenset(), untested={}, compared=frozenset())

    chooser = random.Random(seed)
    count = examples * len(drawn) if examples else min(VARIED_PER_IDIOM * len(repertoire.whole), MOST_VARIED)
    specs = [CaseSpec(realistic=True, excerpt=excerpt) for excerpt in repertoire.everything_once(chooser)]
    for _ in range(count):
        excerpt = repertoire.any(Choices(chooser.randrange))
        specs.append(CaseSpec(realistic=True, excerpt=excerpt, variants=(None,) * chooser.choice([1, 1, 2])))
    seeds = [CaseSeed(scope, spec, f"{seed} {number}") for number, spec in enumerate(specs)]
    source = source_from_seeds(
        run, seeds, [1] * len(seeds), seconds, f"like {path}, {counted(len(testable), 'op')}", remarks
    )
    return replace(source, name="like", plan=plan, has_weights=True, is_of_a_model=True)


def starting_seeds(run: RunSoFar, paths: Sequence[Path]) -> list[CaseSeed]:
    """Return the seeds with which `fuzz --like` begins: the idioms cut from these models, unchanged."""
    for path in paths:
        check_model_files(path)
    scope, repertoire = _repertoire(run, Reader(run.judge, Selection()).read(paths))
    specs = (CaseSpec(realistic=True, excerpt=e) for e in repertoire.everything_once(random.Random(run.seed)))
    return [CaseSeed(scope, spec, f"like {number}") for number, spec in enumerate(specs)]


def _repertoire(run: RunSoFar, models: Sequence[Model]) -> tuple[Scope, Repertoire]:
    """Return the run's scope narrowed to the ops of `models`, and the idioms cut from them that fit it.

    Raises UsageError if no idiom fits.
    """
    ops = run.plan.scope.ops.intersection(op for model in models for op in model.case.ops)
    scope = replace(run.plan.scope, ops=ops, most_elements=MOST_ELEMENTS)
    if not (repertoire := Repertoire((idiom for model in models for idiom in _idioms(model, scope)), ops)):
        paths = some([str(model.path) for model in models])
        raise UsageError(f"No graph like {paths} can be made of the ops that are tested.")
    return scope, repertoire


def _idioms(model: Model, scope: Scope) -> Iterator[Idiom]:
    """Yield, for each node that computes on the model's data, the longest idiom in scope that ends there.

    A block that the model repeats gives its idioms only once.
    """
    pieces = Pieces(without_learned_numbers(model.case), model.truth)
    executed, seen = model.truth.executed(), set[bytes]()
    for step in pieces.steps:
        for steps in dict.fromkeys(_leading_to(step, depth, pieces) for depth in DEPTHS):
            with suppress(ValueError):
                piece = without_computed_numbers(pieces.piece(steps))
                idiom = distilled(f"{model.path} {step}", piece, executed, _is_learned)
                if _fits(idiom, scope):
                    if (nodes := msgspec.json.encode(idiom.nodes)) not in seen:
                        seen.add(nodes)
                        yield idiom
                    break


def _leading_to(step: str, depth: int, pieces: Pieces) -> Sequence[str]:
    """Return the node name `step`, preceded by those of the nodes at most `depth` edges upstream.

    Only nodes that compute on the model's data count. The result has at most MOST_STEPS names: the nearest.
    """
    steps, nodes = [step], pieces.model.nodes
    for _ in range(depth):
        taken = (producer(name) for later in steps for name in data_inputs(nodes[later]))
        steps = list(dict.fromkeys([*steps, *(name for name in taken if name in pieces.steps)]))
    return tuple(steps[:MOST_STEPS][::-1])


def _is_learned(array: Array) -> bool:
    """True if a constant is large enough to be taken for learned weights."""
    return array.size > MOST_FLOATS


def _fits(idiom: Idiom, scope: Scope) -> bool:
    sizes = (prod(evaluated(shape or (), ())) for node in idiom.nodes for shape in node.shapes)
    return scope.ops.issuperset(idiom.needed_ops) and max(sizes) <= scope.most_elements
