"""What a graph has that no trained model would."""

from collections.abc import Iterator

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import AXIS_NAMES, data_tensors, tensor_of, values_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.trait_kinds import KINDS
from shapesmith.properties.judging.trial import Trial

RARE_DTYPES = {"complex64", "complex128", "int16", "uint16", "uint32", "uint64"}
# The settings of a window, with an entry for each axis.
WINDOWS = ("ksize", "ksizes", "strides", "dilations", "rates")
# Models compute sizes and positions as they run, but never these.
NEVER_FED = {*AXIS_NAMES, "perm", "ksize", "strides", "block_shape"}


def corners(trial: Trial) -> frozenset[str]:
    """Each as a noun phrase. A graph without any is ordinary."""
    case, executed = trial.case, trial.truth.executed()
    found = {KINDS[feature].corner for feature in trial.features if KINDS[feature].corner}
    data = [tensor_of(case, name, executed) for name in data_tensors(case)]
    found |= {f"data of {tensor.dtype}" for tensor in data if tensor.dtype in RARE_DTYPES}
    has_control_flow = case.graph_def.library.function or "Switch" in case.ops
    if data and all(tensor.shape == () for tensor in data) and not has_control_flow:
        found.add("nothing but scalars")
    if trial.verdict == "wrong" and _is_a_flow(case, trial.tensor):
        found.add("a TensorArray's flow as an output")
    refuting = trial.refuting_run(trial.tensor) if trial.verdict == "wrong" else None
    if refuting and not all(feed.size for feed in refuting.feeds.values()):
        found.add(KINDS["zero-size"].corner)
    for node in graphdef.all_nodes(case.graph_def) if "invalid" not in trial.features else ():
        found.update(_of_node(case, node))
    return frozenset(found)


def spatial_axes(node: NodeDef, rank: int) -> range:
    return (
        range(2, rank) if str(registry.setting(node, "data_format")).startswith("NC") else range(1, rank - 1)
    )


def _is_a_flow(case: Case, tensor: str) -> bool:
    """It only puts the array's ops in order. Importers keep the array itself there."""
    node, port = case.nodes.get(graphdef.producer(tensor)), int(tensor.partition(":")[2] or 0)
    outputs = known.outputs if node and (known := registry.signature(node.op)) else ()
    return port < len(outputs) and outputs[port].name in ("flow", "flow_out")


def _of_node(case: Case, node: NodeDef) -> Iterator[str]:
    operands = {arg.name: graphdef.producer(name) for arg, name in registry.operands(node)}
    for role in NEVER_FED.intersection(operands):
        if operands[role] in case.feeds:
            yield f"a Placeholder as {role}"
    if "reduction_indices" in operands and values_of(case, operands["reduction_indices"]) == []:
        yield "a reduction over no axis"
    settings = [graphdef.attr(node, name) for name in WINDOWS]
    if "ksize" in operands:
        settings += [values_of(case, operands[name]) for name in WINDOWS if name in operands]
    for steps in (steps for steps in settings if isinstance(steps, list)):
        if any(step != 1 for axis, step in enumerate(steps) if axis not in spatial_axes(node, len(steps))):
            yield "a window across the batch or the channels"
