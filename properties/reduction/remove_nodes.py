"""Passes that propose candidates with fewer nodes."""

from collections.abc import Iterator
from dataclasses import replace
from math import isfinite

from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.ops import HANDLES, SOURCES
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.verdicts.trial import Trial

# In a large graph, most passes look at only this many nodes, or twice as many, so that they stay cheap.
MOST_NODES = 24
# With one of these traits, the failure may lie in how a Const is written or wired.
CONST_TRAITS = set(map(Trait, ["constant-data", "compact-const", "tensor-content", "control-input"]))


def earlier_outputs(trial: Trial) -> Iterator[Case]:
    """Yield candidates that have a single tensor as their output, and only the nodes that it depends on.

    The blamed tensor comes first, and then the others from the earliest on. The last candidates each drop one
    of several outputs.
    """
    case = trial.case
    names = [*case.outputs]
    if trial.truth.runs:
        places = {node.name: place for place, node in enumerate(graphdef.in_order(case.graph_def.node))}
        executed = sorted(
            trial.truth.executed().keys() & trial.truth.static, key=lambda n: (places[producer(n)], n)
        )
        if len(executed) > MOST_NODES:  # Try a few points now, and the rest once the graph is small.
            executed = [executed[len(executed) * part // 16] for part in (1, 2, 4, 8, 12, 14, 15)]
        names = [name for name in executed if case.nodes[producer(name)].op not in SOURCES] + names
        if trial.tensor in trial.truth.runs[0].shapes:
            names = [trial.tensor, *names]
    else:
        names = [f"{node.name}:0" for node in case.graph_def.node if _has_data_output(node)] + names
    for name in dict.fromkeys(names):
        if name == trial.tensor or producer(name) not in case.feeds or trial.truth.status != "valid":
            yield replace(case, outputs=(name,)).pruned()
    if len(case.outputs) > 1:
        for name in case.outputs:
            yield editing.trimmed(replace(case, outputs=tuple(n for n in case.outputs if n != name)), case)


def _has_data_output(node: NodeDef) -> bool:
    """True if the node's op is known and has a first output that is not a resource or a variant."""
    known = registry.signature(node.op)
    return bool(known and known.outputs and known.outputs[0].dtype not in HANDLES)


def without_dead_nodes(trial: Trial) -> Iterator[Case]:
    """Yield the case without all nodes that no output needs, then without each one that no node takes."""
    case = trial.case
    yield case.pruned()
    needed = graphdef.ancestors(case.graph_def.node, case.outputs)
    needed |= {producer(reference) for node in case.graph_def.node for reference in node.input}
    for name in [name for name in case.nodes if name not in needed]:
        yield case.with_nodes(n for n in case.graph_def.node if n.name != name)


def with_stand_ins(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which Placeholders or Consts replace the computed inputs of a node.

    The inputs of a node are replaced all together, and then each alone.
    """
    case = trial.case
    nodes = graphdef.in_order(case.graph_def.node)[::-1][:MOST_NODES]
    groups = [graphdef.data_inputs(node) for node in nodes]
    groups += [[name] for group in groups if len(group) > 1 for name in group]
    replaceable = (tuple(name for name in group if _stand_in(trial, name, "plain")) for group in groups)
    for group in dict.fromkeys(replaceable):
        # A node's inputs are mostly data, which models do not hold in Consts, so Consts are tried singly.
        forms = ("plain", "hidden", "constant") if len(group) == 1 else ("plain", "hidden")
        for form in forms:
            stand_ins = {name: source for name in group if (source := _stand_in(trial, name, form))}
            if stand_ins:
                added = editing.with_sources(case, stand_ins.values())
                rewired = editing.rewired(added, {name: f"{s.name}:0" for name, s in stand_ins.items()})
                yield editing.trimmed(rewired, case)


def _stand_in(trial: Trial, name: str, form: str) -> Source | None:
    """Return a Placeholder or Const that can replace the computed tensor `name`, or None if there is none.

    `form` is one of these:

    - "plain": the source shows its whole shape. It is a Const if it is a parameter or keeps its values.
    - "hidden": it is a Placeholder that shows only what static inference knew.
    - "constant": it is a Const.
    """
    node, truth = trial.case.nodes.get(producer(name)), trial.truth
    if (
        node is None
        or node.op in SOURCES
        or not truth.runs
        or name not in truth.runs[0].shapes.keys() & truth.static
    ):
        return None
    is_parameter = any(
        arg.is_parameter and taken == name
        for operands in trial.case.operands.values()
        for arg, taken in operands
    )
    source = stand_in(truth, name, f"{name.replace(':', '_')}_cut", is_parameter)
    if trial.answer.ran and truth.numbers and (computed := truth.numbers.operands.get(name)):
        # The failure may need these very numbers. JSON has no NaN, so floats are kept as bytes.
        values = None
        if source.values and "float" not in source.dtype:
            values = tuple(computed.numpy().ravel().tolist())
        source = source.but(shape=computed.shape, values=values, data=b"" if values else computed.data)
    if form == "hidden":
        return source
    return source.but(
        declared=source.shape, is_const=form == "constant" or is_parameter or source.values is not None
    )


def stand_in(truth: Truth, tensor: str, name: str, is_constant: bool) -> Source:
    """Return a Placeholder called `name` that replaces `tensor`, and declares what static inference knew.

    It is fed the tensor's values where those are known, finite and may decide a shape: if the tensor
    `is_constant`, or is not float32.
    """
    static = truth.static[tensor]
    values = truth.values.get(tensor) if is_constant or static.dtype != "float32" else None
    if values is not None and not all(map(isfinite, values)):
        values = None
    shape = truth.runs[0].shapes[tensor]
    return Source(shape, values, static.dtype or "", name, is_const=False, declared=static.shape)


def bypassed(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which one node is removed, and its consumers take one of its operands instead."""
    case = trial.case
    for node in case.graph_def.node[-2 * MOST_NODES :]:
        for name in dict.fromkeys(graphdef.data_inputs(node)[:3]):
            if producer(name) in case.nodes and producer(name) != node.name:
                shorter = editing.trimmed(editing.rewired(case, {f"{node.name}:0": name}), case)
                if shorter.ops:
                    yield shorter


def with_fewer_operands(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which an op that takes a list of tensors, such as ConcatV2, takes one fewer."""
    case = trial.case
    for node in case.graph_def.node[-2 * MOST_NODES :]:
        for place, (arg, _) in enumerate(registry.operands(node)):
            count = graphdef.attr(node, arg.number_attr) if arg.number_attr else None
            if isinstance(count, int) and count > 1:
                fewer = editing.with_inputs(case, node.name, node.input[:place] + node.input[place + 1 :])
                yield editing.trimmed(
                    editing.with_attrs(fewer, node.name, {arg.number_attr: count - 1}), case
                )


def without_any_op(trial: Trial) -> Iterator[Case]:
    """Yield at most one candidate: only that Placeholder or Const of the graph which has the most traits.

    If such a node alone shows the failure, the failure is one finding for all ops. A Const is tried only if
    the graph has no op but Identity, since the candidate could otherwise fail just for lack of an input.
    """
    case = trial.case
    consts = [f"{node.name}:0" for node in case.graph_def.node if node.op == "Const"]
    if consts and set(case.ops) <= {"Identity"}:
        names = consts
    elif len(case.ops) <= 2:
        names = [*case.inputs]
    else:
        return
    alone = [replace(case, outputs=(name,)).pruned() for name in names]
    yield from sorted(alone, key=lambda one: -len(traits(one)))[:1]


def as_identity(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which an Identity of one operand replaces the graph's only op.

    A failure that any op would show is then one finding, and not one for each op.
    """
    case, node = trial.case, trial.case.nodes[producer(trial.tensor)]
    if len(case.ops) != 1 or node.op == "Identity" or trial.truth.status != "valid":
        return
    controls = [reference for reference in node.input if reference.startswith("^")]
    for reference in dict.fromkeys(node.input[: len(node.input) - len(controls)]):
        source = case.nodes.get(producer(reference))
        is_plain_const = source and source.op == "Const" and not traits(case) & CONST_TRAITS
        if not is_plain_const and (operand := trial.truth.static.get(graphdef.tensor_name(reference))):
            identity = NodeDef(name=node.name, op="Identity", input=[reference, *controls])
            graphdef.write_attr(identity.attr["T"], "type", operand.dtype)
            swapped = case.with_nodes(identity if n.name == node.name else n for n in case.graph_def.node)
            yield editing.trimmed(replace(swapped, outputs=(f"{node.name}:0",)), case)
