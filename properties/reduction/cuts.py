"""Candidates with fewer nodes."""

from collections.abc import Iterator
from dataclasses import replace

from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import graphdef, registry
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.graphdef import NodeDef, producer
from shapesmith.properties.model.ops import SOURCES
from shapesmith.properties.reduction import editing
from shapesmith.properties.reduction.editing import Source

FEW = 24


def earlier_outputs(trial: Trial) -> Iterator[Case]:
    """Ask for one tensor alone: the first that diverges, or else the earliest that will do."""
    case = trial.case
    names = [*case.outputs]
    if trial.truth.runs:
        places = {node.name: place for place, node in enumerate(graphdef.in_order(case.graph_def.node))}
        executed = sorted(
            trial.truth.executed().keys() & trial.truth.static, key=lambda n: (places[producer(n)], n)
        )
        if len(executed) > FEW:  # Bisect, and leave the rest for when there are few.
            executed = [executed[len(executed) * part // 16] for part in (1, 2, 4, 8, 12, 14, 15)]
        names = [name for name in executed if case.nodes[producer(name)].op != "Const"] + names
        names = [trial.tensor, *names] if trial.tensor in trial.truth.runs[0].shapes else names
    else:
        names = [f"{node.name}:0" for node in case.graph_def.node if _has_data_output(node)] + names
    for name in dict.fromkeys(names):
        yield replace(case, outputs=(name,)).pruned()
    for name in case.outputs if len(case.outputs) > 1 else ():
        yield editing.trimmed(replace(case, outputs=tuple(n for n in case.outputs if n != name)), case)


def _has_data_output(node: NodeDef) -> bool:
    known = registry.signature(node.op)
    return bool(known and known.outputs and known.outputs[0].dtype not in ("resource", "variant"))


def without_dead_nodes(trial: Trial) -> Iterator[Case]:
    case = trial.case
    yield case.pruned()
    needed = graphdef.ancestors(case.graph_def.node, case.outputs)
    needed |= {producer(reference) for node in case.graph_def.node for reference in node.input}
    for name in [name for name in case.nodes if name not in needed]:
        yield case.with_nodes(n for n in case.graph_def.node if n.name != name)


def with_stand_ins(trial: Trial) -> Iterator[Case]:
    """Replace computed tensors by sources: all that a node takes, and then each alone."""
    case = trial.case
    nodes = graphdef.in_order(case.graph_def.node)[::-1][:FEW]
    groups = [graphdef.data_inputs(node) for node in nodes]
    groups += [[name] for group in groups if len(group) > 1 for name in group]
    for group in groups:
        for form in ("plain", "hidden", "constant"):
            stand_ins = {name: source for name in group if (source := _stand_in(trial, name, form))}
            if stand_ins:
                added = editing.with_sources(case, stand_ins.values())
                rewired = editing.rewired(added, {name: f"{s.name}:0" for name, s in stand_ins.items()})
                yield editing.trimmed(rewired, case)


def _stand_in(trial: Trial, name: str, form: str) -> Source | None:
    """A hidden one shows only what static inference knew of the tensor. A plain one is as in models."""
    node = trial.case.nodes.get(producer(name))
    if node is None or node.op in SOURCES or not trial.truth.runs or name not in trial.truth.runs[0].shapes:
        return None
    shape, static = trial.truth.runs[0].shapes[name], trial.truth.static.get(name)
    if static is None:
        return None
    is_parameter = any(
        arg.is_parameter and taken == name
        for n in trial.case.graph_def.node
        for arg, taken in registry.operands(n)
    )
    values = trial.truth.values.get(name) if is_parameter or static.dtype != "float32" else None
    computed = trial.truth.numbers.operands.get(name) if trial.truth.numbers and trial.answer.ran else None
    if computed:  # The failure may need these very numbers.
        shape, values = computed.shape, values and tuple(computed.numpy().ravel().tolist())
    hidden = form == "hidden"
    is_const = form == "constant" or ((is_parameter or values is not None) and not hidden)
    new_name = f"{name.replace(':', '_')}_cut"
    return Source(
        shape,
        values,
        static.dtype or "",
        new_name,
        data=computed.data if computed and values is None else b"",
        is_const=is_const,
        declared=static.shape if hidden else shape,
    )


def bypassed(trial: Trial) -> Iterator[Case]:
    """Take a node out, and pass on one of its operands instead."""
    case = trial.case
    for node in case.graph_def.node[-2 * FEW :]:
        for name in dict.fromkeys(graphdef.data_inputs(node)[:3]):
            if producer(name) in case.nodes and producer(name) != node.name:
                yield editing.trimmed(editing.rewired(case, {f"{node.name}:0": name}), case)


def with_fewer_operands(trial: Trial) -> Iterator[Case]:
    case = trial.case
    for node in case.graph_def.node[-2 * FEW :]:
        for place, (arg, _) in enumerate(registry.operands(node)):
            count = graphdef.attr(node, arg.number_attr) if arg.number_attr else None
            if isinstance(count, int) and count > 1:
                fewer = editing.with_inputs(case, node.name, node.input[:place] + node.input[place + 1 :])
                yield editing.trimmed(
                    editing.with_attrs(fewer, node.name, {arg.number_attr: count - 1}), case
                )


def as_identity(trial: Trial) -> Iterator[Case]:
    """A failure that any op would show is one finding, not one for each op."""
    case, node = trial.case, trial.case.nodes[producer(trial.tensor)]
    if len(case.ops) != 1 or node.op == "Identity" or trial.truth.status != "valid":
        return
    controls = [reference for reference in node.input if reference.startswith("^")]
    for reference in node.input[: len(node.input) - len(controls)]:
        if operand := trial.truth.static.get(graphdef.tensor_name(reference)):
            identity = NodeDef(name=node.name, op="Identity", input=[reference, *controls])
            graphdef.write_attr(identity.attr["T"], "type", operand.dtype)
            swapped = case.with_nodes(identity if n.name == node.name else n for n in case.graph_def.node)
            yield editing.trimmed(replace(swapped, outputs=(f"{node.name}:0",)), case)
