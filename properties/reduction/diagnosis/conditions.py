"""Puts the conditions of a failure into words, while the graphs that showed them are still at hand."""

from collections.abc import Iterator, Sequence

import msgspec

from shapesmith.properties.graph import editing, graphdef, notation, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import data_tensors, tensor_of
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.traits import KINDS, Trait, Traits
from shapesmith.properties.verdicts.trial import Trial

# A workaround quotes the elements of a source only if there are at most this many.
MOST_NUMBERS = 8


class Condition(msgspec.Struct, frozen=True, order=True):
    """One thing that a graph must have in order to fail, in words and as traits.

    `having` is a noun phrase, such as "a negative axis". `workaround` says with what change the target
    passes, such as "with the axis counted from the front", and is empty if none is known. If there are
    several `traits`, no valid graph was found that has only some of them.
    """

    having: str
    traits: tuple[Trait, ...]
    workaround: str = ""


def condition(required: Traits, failure: Trial, passing: Case | None = None) -> Condition:
    """Return the condition which says that the failure needs the `required` traits.

    `passing` is a variant that lacks those traits and on which the target passes. It gives the workaround.
    """
    named = _worth_naming(required, failure.case)
    having = listed([*dict.fromkeys(_filled_in(trait.row.having, trait, failure) for trait in named)])
    if not passing:
        return Condition(having, named)
    removed, changes = _removal(named, failure), listed([*_changes(failure.case, passing)])
    if not changes:  # Only a spelling differs, and the trait that has words for it may not be the named one.
        return Condition(having, named, removed or _removal(sorted(required), failure))
    return Condition(having, named, f"{removed} ({changes})" if removed else f"with {changes}")


def _removal(traits: Sequence[Trait], failure: Trial) -> str:
    """Return the words for a change that removes these traits, or "" if their rows have none."""
    return listed([*dict.fromkeys(_filled_in(trait.row.without, trait, failure) for trait in traits)])


def _worth_naming(required: Traits, case: Case) -> tuple[Trait, ...]:
    """Return the few of the `required` traits that a condition should name, all of one kind.

    Traits that go together often say the same, such as `dilation` and the attribute `dilations`. The kind
    that comes first in the table of traits is chosen, except that spellings come last.
    """
    restated = {name for trait in required for name in trait.row.restated_by}
    kinds = {trait.kind for trait in required if trait.name not in restated}
    first = min(kinds, key=lambda kind: (KINDS[kind].is_spelling, [*KINDS].index(kind)))
    alike = sorted(trait for trait in required if trait.kind == first and trait.name not in restated)
    if alike[0].op:
        return tuple(alike)
    # The condition names a source only if the trait is that source's alone, and it is not the only data.
    data = [source.name for source in editing.sources(case) if not source.roles]
    names = {trait.name for trait in alike} - {""}
    is_named = len(names) == 1 and [*names] != data
    return (_weakest_bound(alike)._replace(name=names.pop() if is_named else ""),)


def _weakest_bound(alike: Sequence[Trait]) -> Trait:
    """Return the weakest of several bounds of one kind, such as "rank at least 2" beside "rank at least 3".

    If a variant passes without all of them, only the weakest is surely required.
    """
    by_bound = sorted(alike, key=lambda trait: float(trait.value or 0))
    return by_bound[-1 if by_bound[0].row.is_upper_bound else 0]


def phrases(conditions: Sequence[Condition]) -> list[str]:
    """Return the noun phrases that name the conditions in a headline, in the order of the table of traits.

    Equal lower and upper bounds on a rank merge into that rank, and two phrases on one axis merge too. "A
    Const as an operand" is dropped if another phrase says which operand.
    """
    texts = {trait: one.having for one in conditions for trait in one.traits[:1]}
    for trait in [*texts]:
        if trait.kind == "rank at least" and texts.pop(trait._replace(kind="rank at most"), ""):
            texts[trait] = texts[trait].replace("at least ", "")
        if trait.kind == "rank at most" and trait.value == "0":
            texts[trait] = texts[trait].replace("at most ", "")
        if (
            trait.kind == "other axis"
            and trait.value == "first"
            and texts.pop(trait._replace(value="last"), "")
        ):
            texts[trait] = texts[trait].replace("the first", "the first or the last")
        if trait.kind == "position" and trait.value == "a Const":
            texts.pop(Trait("constant-data"), None)
    return [texts[trait] for trait in sorted(texts, key=lambda trait: ([*KINDS].index(trait.kind), trait))]


def listed(items: Sequence[str]) -> str:
    """Join the items as in "a, b and c". Empty items are left out."""
    items = [item for item in items if item]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _filled_in(template: str, trait: Trait, trial: Trial) -> str:
    """Return the phrase `template` with `{name}`, `{value}` and `{place}` filled in for the trait."""
    value = trait.value or listed(sorted(_feature_details(trait, trial))) or "the operand"
    if trait.kind in ("attribute", "setting"):
        nodes = (node for node in graphdef.all_nodes(trial.case.graph_def) if node.op == trait.op)
        value = listed([*dict.fromkeys(notation.compact(registry.setting(n, trait.name)) for n in nodes)])
    return template.format(name=trait.name, value=value, place=f" in {trait.name}" if trait.name else "")


def _feature_details(trait: Trait, trial: Trial) -> set[str]:
    """Return the words that make a trait specific: for `non-float32`, the other dtypes of the graph's data.

    For `dynamic-operand`, they are the names of the parameters that come from a Placeholder. For any other
    trait, they are the names of the parameters that an op computes.
    """
    case = trial.case
    ops = {f"{name}:0": node.op for name, node in case.nodes.items()}
    if trait.kind == "non-float32":
        dtypes = {tensor_of(case, name, trial.truth.static).dtype for name in data_tensors(case)}
        others = {dtype for dtype in dtypes if dtype and dtype not in ("float32", "variant", "resource")}
        return others - {"bool"} or others
    return {
        arg.name
        for operands in case.operands.values()
        for arg, name in operands
        if arg.is_parameter and ops.get(name) != "Const"
        if (ops.get(name) == "Placeholder") == (trait.kind == "dynamic-operand")
    }


def _changes(old: Case, new: Case) -> Iterator[str]:
    """Yield a phrase for each op, order of operands, attribute, shape or value that differs in `new`.

    From these a reader can make the new graph out of the old one.
    """
    for name, node in new.nodes.items():
        if not (before := old.nodes.get(name)):
            continue
        if node.op != before.op:
            yield f"{name} as a {node.op}"
        if node.op in SOURCES or not registry.signature(node.op):
            continue
        taken, were_taken = graphdef.data_inputs(node), graphdef.data_inputs(before)
        if taken != were_taken and sorted(taken) == sorted(were_taken):
            yield f"{node.op}({', '.join(node.input)})"
        for attr in sorted({*node.attr, *before.attr} - {"T"}):
            value = registry.setting(node, attr)
            if value != registry.setting(before, attr) and not attr.startswith("_"):
                yield f"{attr}={notation.compact(value)}"
    sources = {source.name: source for source in editing.sources(old)}
    replaced = _replaced_operands(old, new)
    for source in editing.sources(new):
        if not (was := sources.get(replaced.get(source.name, source.name))):
            continue
        # One Const may have stood for several parameters, which now differ.
        name = min(source.roles) if source.roles and source.roles < was.roles else was.name
        if source.shape != was.shape and not (source.is_index and _elements(source)):
            yield f"{name} of shape {notation.compact(source.shape)}"
        elif (now := _elements(source)) not in ("", _elements(was)):
            yield f"{name}={now}"
        elif source.is_index and source.values != was.values:
            yield f"other numbers in {name}"


def _replaced_operands(old: Case, new: Case) -> dict[str, str]:
    """Map each node that only `new` has, and that is an operand, to the node that `old` has in its place."""
    return {
        graphdef.producer(now): graphdef.producer(before)
        for name in sorted(new.nodes.keys() & old.nodes.keys())
        for now, before in zip(new.nodes[name].input, old.nodes[name].input, strict=False)
        if graphdef.producer(now) not in old.nodes
    }


def _elements(source: editing.Source) -> str:
    """Return the elements of a Placeholder or Const as text, or "" if they are unknown or too many."""
    if source.size > MOST_NUMBERS or not (source.values or source.data):
        return ""
    return notation.compact(source.elements().reshape(source.shape).tolist())
