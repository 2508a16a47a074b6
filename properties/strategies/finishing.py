"""The last changes to a graph that has all its ops: a defect, huge dims, extreme numbers, control inputs."""

from dataclasses import replace
from functools import cache
from math import ceil, isnan

import numpy as np

from shapesmith.properties.graph import editing, graphdef, samples
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.strategies.broken_functions import can_be_moved, move_into_a_function, tensors_of
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Defect, Site
from shapesmith.properties.strategies.draft import AddedNode
from shapesmith.properties.strategies.malformed import MALFORMED
from shapesmith.properties.strategies.recipes import RECIPES

# One defect in this many is moved into a function.
IN_FUNCTION_RARITY = 6


@cache
def defects_of(op: str) -> tuple[Defect, ...]:
    """Return the defects that `op` can have: its own, and those that any op can have.

    The op's own defects are repeated and spread evenly, so that any few consecutive entries include some.
    """
    own = RECIPES[op].defects
    if own:
        own *= max(3, len(MALFORMED) // 2 // len(own))
    spread = [(at / len(group), defect) for group in (own, MALFORMED) for at, defect in enumerate(group)]
    return tuple(defect for _, defect in sorted(spread, key=lambda pair: pair[0]))


def with_defect(b: Builder, added: AddedNode, defect: Defect) -> Case:
    """Apply `defect` to the node `added`, sometimes move that node into a function, and return the case."""
    outputs = b.case().outputs
    require(added.node.name in graphdef.ancestors(b.nodes, outputs, control=False))
    tensors = tensors_of(added.node) if can_be_moved(b, added.node) and b.one_in(IN_FUNCTION_RARITY) else []
    with b.auxiliary():
        defect.apply(Site(b, added))
    if tensors:
        move_into_a_function(b, added.node, tensors)
    case = replace(b.case(), outputs=outputs, defect=defect.label).pruned()
    return case.with_nodes(graphdef.in_order(case.graph_def.node))


def scale_up(b: Builder) -> None:
    """Enlarge the Placeholders' declared shapes in place, so that some tensor has at least 2^32 elements.

    One size is drawn, and every input dim of that size is multiplied by the same factor. The feeds stay
    small.
    """
    inputs = [node for node in b.nodes if node.name in b.feeds]
    size = b.pick(sorted({size for node in inputs for size in b.feeds[node.name].shape if size > 1}))
    require(all(b.feeds[node.name].shape.count(0) == 0 for node in inputs))
    factor = 2 ** ceil(32 / max(value.shape.count(size) for value in b.values if value.values is None))
    for node in inputs:
        shape = [dim * factor if dim == size else dim for dim in b.feeds[node.name].shape]
        graphdef.write_shape(node.attr["shape"].shape, shape)


def with_scaled_feeds(b: Builder, case: Case, magnitude: float) -> Case:
    """Return `case` with its first input, or sometimes all, fed the default test data times `magnitude`.

    No number is 0, because the order of a product would then decide between 0 and NaN. If `magnitude` is NaN,
    half of the numbers are NaN and the others are not scaled.
    """
    domains = dict(pair for node in b.nodes for pair in samples.domains(node, case.nodes))
    dtype = b.first_dtype or "float32"
    fed = [source for source in editing.sources(case) if source.dtype == dtype and not source.is_const]
    require(fed)
    changed = []
    chosen = fed if b.one_in(2) else fed[:1]
    for source in chosen:
        domain = domains.get(source.name, "nonzero")
        usual = samples.data(source.shape, dtype, b.below(samples.SALTS), domain)
        scaled = (
            np.where(usual > np.median(usual), usual, magnitude) if isnan(magnitude) else usual * magnitude
        )
        changed.append(source.but(data=np.asarray(scaled, dtype).tobytes()))
    return editing.with_sources(case, changed)


def consume_higher_ports(b: Builder) -> None:
    """Add an Identity after some of the results that are not their node's first output.

    An importer may handle `name:1` as an output of the graph, and still mishandle it as the input of an op.
    """
    for value in list(b.results):
        if value.known and not value.name.endswith(":0") and b.has("Identity") and b.one_in(3):
            b.add("Identity", [value], value.shape)


def add_control_inputs(b: Builder) -> None:
    """Give up to two nodes a control input from an earlier node."""
    # On a Switch, an Enter or the like, a control input would change the branch or the loop that it is in.
    plain = {added.node.name for added in b.defect_candidates if not facts(added.node.op).flow}
    plain |= {node.name for node in b.nodes if node.op in SOURCES and not node.input}
    nodes = [node for node in b.nodes if node.name in plain]
    if len(nodes) < 2:
        return
    for _ in range(b.between(1, 2)):
        waiting = len(nodes) - 1 - (b.below(len(nodes) - 1) if b.one_in(2) else 0)
        reference = f"^{nodes[b.below(waiting)].name}"
        if nodes[waiting].op != "Placeholder" and reference not in nodes[waiting].input:
            nodes[waiting].input.append(reference)


def with_dead_nodes(b: Builder) -> Case:
    """Return the builder's case with an unused node: drop an output, or add a Placeholder or a Const."""
    case = b.case()
    if len(case.outputs) > 1:
        return replace(case, outputs=case.outputs[1:])
    b.source(b.dims(), b.dtype())
    return b.case()
