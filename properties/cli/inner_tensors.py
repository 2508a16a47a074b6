"""Lets `infer` cut a graph at a tensor inside a called function, by inlining the calls."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from tensorboard.compat.proto.op_def_pb2 import OpDef

from shapesmith.properties.graph import inlining
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.graphdef import GraphDef, tensor_name
from shapesmith.reference import Signature
from shapesmith.reference.importing.registry import lookup

Stated = TypeVar("Stated")


def without_calls(graph_def: GraphDef, signature: Signature) -> tuple[GraphDef, Signature]:
    """Return the graph with its calls inlined, and the signature with the new names of the calls' results."""
    try:
        nodes, results = inlining.inlined(graph_def, _op_def, first=signature.served)
    except inlining.CannotInline as error:
        raise UsageError(str(error)) from None

    def moved(name: str) -> str:
        return results.get(tensor_name(name), name)

    def by_moved(stated: Mapping[str, Stated]) -> dict[str, Stated]:
        return {moved(name): value for name, value in stated.items()}

    inlined = GraphDef(node=nodes, library=graph_def.library, versions=graph_def.versions)
    return inlined, replace(
        signature,
        inputs=by_moved(signature.inputs),
        outputs=list(map(moved, signature.outputs)),
        output_shapes=by_moved(signature.output_shapes),
        dtypes=by_moved(signature.dtypes),
        output_keys={key: moved(name) for key, name in signature.output_keys.items()},
    )


def _op_def(op: str) -> OpDef | None:
    """Return an OpDef with only the outputs, which are all that inlining needs. None for an unknown op."""
    if (spec := lookup(op)) is None:
        return None
    lists = {name for name, attribute in spec.attributes.items() if attribute.kind == "list(type)"}
    return OpDef(
        output_arg=[
            {"name": name, "number_attr": repeats, "type_list_attr": dtype if dtype in lists else ""}
            for name, dtype, repeats, _ in spec.outputs
        ]
    )
