"""Finds the corners of a graph: the things that keep it from being ordinary.

A graph is ordinary if Keras, or plain calls of `tf.*`, could write it for a model.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapesmith.properties.graph import graphdef, registry, samples
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import usages
from shapesmith.properties.graph.classes.of_operands import SCALAR_DATA
from shapesmith.properties.graph.features import data_tensors, tensor_of
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.traits import KINDS
from shapesmith.properties.verdicts import loops
from shapesmith.properties.verdicts.idiomatic import is_ordinary
from shapesmith.properties.verdicts.trial import Trial

ONLY_SCALARS, WITHOUT_INPUT = "nothing but single numbers", "outputs that depend on no input"


def corners(trial: Trial) -> frozenset[str]:
    """Return the corners of the trial's graph and feeds, as noun phrases. An ordinary graph has none."""
    case, executed = trial.case, trial.truth.executed()
    # A wrong shape may show only with other feeds than the case's own, and then those feeds count.
    refuting = trial.refuting_run(trial.tensor) if trial.verdict == "wrong" else None
    if refuting:
        case = replace(case, feeds=case.feeds | refuting.feeds)
    found = {KINDS[feature].having for feature in trial.features if KINDS[feature].is_corner}
    if "invalid" in trial.features:
        return frozenset(found)
    used = usages(case, executed, trial.truth.static | case.inputs)
    found.update(usage.having for op, usage in used if not is_ordinary(op, usage))
    data = [tensor_of(case, name, executed) for name in data_tensors(case)]
    has_control_flow = case.graph_def.library.function or "Switch" in case.ops
    if (
        data
        and all(tensor.shape is not None and set(tensor.shape) <= {1} for tensor in data)
        and not has_control_flow
    ):
        found.add(ONLY_SCALARS)
        found.discard(SCALAR_DATA.having)
    if refuting and not all(feed.size for feed in refuting.feeds.values()):
        found.add(KINDS["zero-size"].having)
    if trial.verdict == "wrong" and is_a_flow(case, trial.tensor):
        found.add("a TensorArray's flow as an output")
    fed = trial.truth.numbers.feeds.values() if trial.answer.ran and trial.truth.numbers else ()
    if not all(np.isfinite(feed.numpy()).all() for feed in fed):
        found.add("a NaN or an infinity among its inputs")
    if len(case.ops) == 1 and any(samples.is_extreme(feed.numpy()) for feed in fed):
        found.add("very large or very small numbers among its inputs")
    return frozenset(found.union(_of_wiring(case)))


def is_a_flow(case: Case, tensor: str) -> bool:
    """True if the tensor is the flow of a TensorArray.

    In TensorFlow, a flow only orders the array's ops. Importers keep the array itself in that tensor.
    """
    node, port = case.nodes.get(graphdef.producer(tensor)), int(tensor.partition(":")[2] or 0)
    outputs = known.outputs if node and (known := registry.signature(node.op)) else ()
    return port < len(outputs) and outputs[port].name in ("flow", "flow_out")


def _of_wiring(case: Case) -> Iterator[str]:
    """Yield a noun phrase for each corner that lies in how nodes are connected, and not in any one node."""
    nodes = case.graph_def.node
    used = graphdef.ancestors(nodes, case.outputs, control=False)
    if case.ops and not any(facts(case.nodes[name].op).kind == "input" for name in used):
        yield WITHOUT_INPUT
    if loops.count(case) and not loops.work(case):
        yield "a loop that only counts"
    layouts = {
        str(data_format)[1] == "C" for node in nodes if (data_format := registry.setting(node, "data_format"))
    }
    if len(layouts) > 1 and "Transpose" not in case.ops:
        yield "both layouts, and no Transpose between them"
    # Front ends write a dilated convolution as a convolution with strides of 1 between these two ops.
    starts, ends = ({n.name for n in nodes if n.op == op} for op in ("SpaceToBatchND", "BatchToSpaceND"))
    inside = (graphdef.descendants(nodes, starts) | starts) & graphdef.ancestors(nodes, ends) - ends
    taken = {name for node in nodes if node.name not in inside | ends for name in graphdef.data_inputs(node)}
    if inside.intersection(map(graphdef.producer, (*case.outputs, *taken))):
        yield "a use of the inside of a dilated convolution"
    if not starts and any(
        "Conv" in case.nodes[graphdef.producer(case.nodes[end].input[0])].op for end in ends
    ):
        yield "the end of a dilated convolution without its start"
    convolved = {graphdef.producer(name) for node in nodes if "Conv" in node.op for name in node.input[:1]}
    if not ends and convolved & starts:
        yield "the start of a dilated convolution without its end"
    for attrs in (graphdef.attrs(case.nodes[name]) for name in inside):
        if max(attrs.get("strides", [1])) > 1:
            yield "both a stride and a dilation"
        if max(attrs.get("dilations", [1])) > 1 or attrs.get("padding", "VALID") != "VALID":
            yield "a window between SpaceToBatchND and BatchToSpaceND that pads or dilates once more"
