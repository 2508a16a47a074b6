"""Classifies a node's operands: their shapes, their values and where they come from."""

from collections.abc import Iterator
from math import isinf, prod

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case, remembered
from shapesmith.properties.graph.classes.of_attributes import class_of_axes
from shapesmith.properties.graph.classes.view import (
    NodeClass,
    NodeView,
    Option,
    Usage,
    odd,
    range_name,
    usage,
)
from shapesmith.properties.graph.features import AXIS_NAMES, is_compact, values_of
from shapesmith.properties.graph.ops import HANDLES, SOURCES, facts
from shapesmith.properties.graph.traits import Trait

# A dim of at least this size is as large as those of real models.
REAL_SIZE = 13
# In these operands a zero is as ordinary as any other number. In a size it is a corner.
POSITIONS = {*AXIS_NAMES, "begin", "end", "paddings", "crops", "indices", "perm", "start", "segment_ids"}
# A tensor's elements are computed from one of these. Of several origins, the last in this list counts.
ORIGINS = CONSTANT, FOLDED, SIZES, FED = "a Const", "an op on Consts", "a size of a tensor", "an input"
# Models compute the FED_PARAMETERS from their data, and the SIZE_PARAMETERS from the sizes of tensors.
FED_PARAMETERS = """box_ind branch_index cond indices labels pred segment_ids seq_lengths sparse_indices
    targets transforms"""
SIZE_PARAMETERS = "begin crop_size depth dims end k limit multiples num_segments output_shape shape size"
# In a new model, all elements of each of these weights are equal.
INITIALLY_UNIFORM = ("bias", "scale", "offset", "mean", "variance")
SCALAR_PARAMETERS = ("clip_value_min", "clip_value_max")
VECTOR_PARAMETERS = ("partitions", "segment_ids")
BROADCASTING = ("Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "SquaredDifference")
SCALAR_DATA = Usage("rank", "a scalar as data")


def of_data_shapes(view: NodeView) -> Iterator[NodeClass]:
    """Yield options for the shapes of the node's data operands, and a usage if they are all scalars.

    The options tell the rank of the first, whether it has a large dim, and whether two operands have equal
    shapes. The usage is only for an op that also has parameters, such as an axis.
    """
    tensors = [view.tensor(name) for name in view.data]
    shapes = [
        [size or 0 for size in t.shape] for t in tensors if t.shape is not None and t.dtype not in HANDLES
    ]
    if shapes:
        yield Option("rank", range_name(len(shapes[0]), 0, 1, 3))
        yield Option("size", "real" if max(shapes[0], default=0) >= REAL_SIZE else "usual")
    if len(shapes) == 2:
        first, second = shapes
        is_single = 1 in (prod(first), prod(second))
        yield Option("shapes", "equal" if first == second else "one-element" if is_single else "differ")
    if {tensor.shape for tensor in tensors} == {()} and len(tensors) < len(view.operands):
        yield SCALAR_DATA


def of_broadcasts(view: NodeView) -> Iterator[Usage]:
    """Yield a usage if data is broadcast to a higher rank unlike in models, or operands do not broadcast.

    Models broadcast weights and masks to the data, and not the data to them.
    """
    shapes = {name: view.shape(name) or () for name in view.data}
    if len(view.data) == 2 and view.op in BROADCASTING:
        low, high = sorted(view.data, key=lambda name: len(shapes[name]))
        has_high_rank = len(shapes[low]) > 3 or len(shapes[high]) > 4
        is_raised = 0 < len(shapes[low]) < len(shapes[high]) and view.source(low).op != "Const"
        if is_raised and (has_high_rank or view.source(high).op == "Const"):
            yield odd("data that is broadcast to a higher rank")
    if view.setting("incompatible_shape_error") is False:
        try:
            np.broadcast_shapes(*([size or 1 for size in shape] for shape in shapes.values()))
        except ValueError:
            yield odd("operands that do not broadcast")


def of_values(view: NodeView) -> Iterator[NodeClass]:
    """Yield options and traits for the known values of the node's integer parameters, such as its axes.

    They tell, for example, whether a value is negative, or whether a size is zero.
    """
    for arg, name in view.operands:
        if not (arg.is_parameter or arg.name in AXIS_NAMES) or (values := values_of(view.case, name)) is None:
            continue
        are_integers = bool(values) and type(values[0]) is int and arg.name not in ("filter", "bias")
        if arg.name in AXIS_NAMES:
            yield Option(f"{arg.name}=", class_of_axes(values))
        elif are_integers:
            yield Option(f"{arg.name}=", range_name(int(min(values)), -1))
        # The bounds of a slice have finer traits, which `of_slices` gives.
        if are_integers and arg.is_parameter and not view.subscripts:
            if min(values) < 0:
                yield Trait("negative", view.op, arg.name)
            if 0 in values and arg.name not in POSITIONS:
                yield Trait("zero", view.op, arg.name)


def of_sources(view: NodeView) -> Iterator[Option]:
    """Yield an option for each operand that is a Placeholder or a Const.

    Its value is "fed", "constant", or "infinite" for a Const that holds an infinity.
    """
    for arg, name in view.operands:
        if view.source(name).op == "Const":
            is_infinite = any(map(isinf, values_of(view.case, name) or ()))
            yield Option(f"{arg.name}:", "infinite" if is_infinite else "constant")
        elif view.source(name).op == "Placeholder":
            yield Option(f"{arg.name}:", "fed")


def of_parameters(view: NodeView) -> Iterator[Usage]:
    """Yield a usage for what each parameter operand is computed from, such as "axis taken from an input".

    Also yield one for each unusual operand, such as an empty list, or a scalar where models have a vector.
    """
    for arg, name in view.operands:
        if arg.is_parameter and (origin := _origins(view.case).get(graphdef.producer(name))):
            is_size = origin == SIZES and arg.name in SIZE_PARAMETERS.split()
            is_plain = origin == CONSTANT or is_size or arg.name in FED_PARAMETERS.split()
            yield usage(arg.name, f"{arg.name} taken from {origin}", is_plain)
        if arg.is_parameter and 0 in (view.shape(name) or ()) and arg.name != "element_shape":
            yield odd(f"an empty list as {arg.name}")
        # TensorFlow writes just one value if all are equal, as they are in a new bias and never in a filter.
        if is_compact(source := view.source(name)):
            may_be_alike = not arg.is_parameter or arg.name in INITIALLY_UNIFORM
            if not may_be_alike or len(set(graphdef.const_values(source) or ())) > 1:
                yield odd(f"a Const that leaves out repeated values as {arg.name}")
        if arg.name in VECTOR_PARAMETERS and view.shape(name) == ():
            yield odd(f"a scalar as {arg.name}")
        if arg.name in SCALAR_PARAMETERS and view.shape(name):
            yield odd(f"a {arg.name} that is no scalar")


@remembered
def _origins(case: Case) -> dict[str, str]:
    """Return, for each top-level node's name, what its result is computed from.

    That is "a Const", "an op on Consts", "a size of a tensor" or "an input". Of several, the last in this
    list counts. The back edge of a loop is ignored.
    """
    origins: dict[str, str] = {}
    for node in graphdef.in_order(case.graph_def.node):
        if node.op in SOURCES:
            origins[node.name] = CONSTANT if node.op == "Const" else FED
        elif facts(node.op).kind == "shape":
            origins[node.name] = SIZES
        else:
            passes_on = facts(node.op).kind in ("read", "variable") or facts(node.op).flow
            sources = map(graphdef.producer, graphdef.data_inputs(node))
            inherited = [origins[source] for source in sources if source in origins]
            origins[node.name] = max([CONSTANT if passes_on else FOLDED, *inherited], key=ORIGINS.index)
    return origins
