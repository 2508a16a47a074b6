"""The table that classifies a node. Each row reads one aspect of the node, and yields its classes.

A class is a fact about a node, such as "its axis is negative". It has one of three forms, by its purpose:

- An `Option` guides generation: a check draws every pair of an op's options.
- A `Trait` guides reduction, which removes the traits that a failure does not require.
- A `Usage` guides ranking: a usage that no front end writes makes its graph a corner.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple, TypeVar

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case, remembered
from shapesmith.properties.graph.classes import of_arguments, of_attributes, of_operands, of_wiring
from shapesmith.properties.graph.classes.view import NodeClass, NodeView, Option, Usage, family
from shapesmith.properties.graph.features import features_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.graph.traits import Trait, Traits

Form = TypeVar("Form", Option, Trait, Usage)
Options = dict[str, str]
Pair = tuple[tuple[str, str], ...]


class Aspect(NamedTuple):
    """A row of the table: a function that reads classes from a node, and the `forms` that it can yield.

    Inside a function, only a node's own fields can be read. A row that needs no more `applies_in_functions`.
    """

    read: Callable[[NodeView], Iterable[NodeClass]]
    forms: tuple[type, ...]
    applies_in_functions: bool = False


ASPECTS = (
    Aspect(of_attributes.of_the_op, (Usage,), applies_in_functions=True),
    Aspect(of_attributes.of_dtypes, (Option, Usage), applies_in_functions=True),
    Aspect(of_attributes.of_settings, (Option, Trait, Usage), applies_in_functions=True),
    Aspect(of_operands.of_data_shapes, (Option, Usage)),
    Aspect(of_operands.of_broadcasts, (Usage,)),
    Aspect(of_operands.of_values, (Option, Trait)),
    Aspect(of_operands.of_sources, (Option,)),
    Aspect(of_operands.of_parameters, (Usage,)),
    Aspect(of_arguments.of_axes, (Usage,)),
    Aspect(of_arguments.of_windows, (Option, Usage)),
    Aspect(of_arguments.of_idle_ops, (Usage,)),
    Aspect(of_arguments.of_ranges, (Usage,)),
    Aspect(of_arguments.of_slices, (Option, Trait, Usage)),
    Aspect(of_arguments.of_equations, (Usage,)),
    Aspect(of_wiring.of_outputs, (Usage,)),
    Aspect(of_wiring.of_control_flow, (Usage,)),
)


def _classes(
    form: type[Form], case: Case, node: NodeDef, executed: Mapping[str, Tensor], static: Mapping[str, Tensor]
) -> Iterator[Form]:
    """Yield the node's options, traits or usages, as `form` is Option, Trait or Usage.

    A Placeholder, a Const and a node of an unknown op have none. `executed` and `static` hold the shapes and
    dtypes from an execution and from static inference, by tensor name, and may be empty.
    """
    if node.op in SOURCES or (signature := registry.signature(node.op)) is None:
        return
    view, is_outermost = NodeView(case, node, signature, executed, static), case.nodes.get(node.name) == node
    for aspect in ASPECTS:
        if form in aspect.forms and (is_outermost or aspect.applies_in_functions):
            yield from (found for found in aspect.read(view) if isinstance(found, form))


@remembered
def traits(case: Case) -> Traits:
    """Return the traits of a case: its features, its defect, and the traits of its nodes."""
    found = set(map(Trait, features_of(case, {})))
    for node in graphdef.all_nodes(case.graph_def):
        found.update(_classes(Trait, case, node, {}, {}))
    if case.defect:
        found.add(Trait("defect", name=case.defect))
    return frozenset(found)


def usages(
    case: Case, executed: Mapping[str, Tensor], static: Mapping[str, Tensor]
) -> set[tuple[str, Usage]]:
    """Return the usages of all nodes of a valid graph, each with the name of its op without the version.

    `executed` and `static` hold the shapes and dtypes from an execution and from static inference, by tensor
    name.
    """
    nodes = list(graphdef.all_nodes(case.graph_def))
    if len(nodes) == 1 and nodes[0].op in SOURCES:
        return {(nodes[0].op, of_attributes.dtype_usage(nodes[0].op, graphdef.attr(nodes[0], "dtype")))}
    return {(family(node.op), one) for node in nodes for one in _classes(Usage, case, node, executed, static)}


def node_of(case: Case, op: str) -> NodeDef | None:
    """Return the last top-level node with this op, or None if there is none."""
    return next((node for node in reversed(case.graph_def.node) if node.op == op), None)


def options_of(case: Case, op: str) -> Options:
    """Return the options of the last top-level node with this op, such as `{"padding": "SAME", ...}`.

    The dict is empty if there is no such node, or the op is unknown. If a name comes twice, as for a list of
    operands, the last value counts.
    """
    if (node := node_of(case, op)) is None or registry.signature(op) is None:
        return {}
    found = dict(_classes(Option, case, node, {}, {}))
    # Pairing with "form" draws each option once with float32 and constant parameters. An importer that
    # declines other dtypes, or fed parameters, then still meets every option.
    parameters = (arg.name for arg, _ in case.operands[node.name] if arg.is_parameter)
    is_fixed = all(found.get(f"{name}:") == "constant" for name in parameters)
    found["form"] = "usual" if is_fixed and found.get("T", "float32") == "float32" else "unusual"
    if case.inputs:
        is_hidden = any(None in (tensor.shape or ()) for tensor in case.inputs.values())
        found["dims"] = "unknown" if is_hidden else "known"
    return found


def pairs(options: Options) -> set[Pair]:
    """Return every pair of a node's options, each as two (name, value) tuples in sorted order."""
    return set(combinations(sorted(options.items()), 2))
