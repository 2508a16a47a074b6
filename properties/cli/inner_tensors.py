"""For `infer`: the tensors inside a graph's calls, under the names that `check --model` gives them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from tensorboard.compat.proto.op_def_pb2 import OpDef

from shapesmith import reference
from shapesmith.properties.graph import inlining
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef, tensor_name
from shapesmith.reference.importing.registry import lookup


@dataclass
class Inlined:
    """`results` maps a call's results to inlined tensors, and `origins` nodes to those of functions."""

    graph_def: GraphDef
    results: dict[str, str]
    origins: dict[str, NodeDef]

    @classmethod
    def of(cls, graph_def: GraphDef, served: reference.Signature) -> "Inlined":
        """Raises inlining.Endless."""
        origins: dict[str, NodeDef] = {}
        nodes, results = inlining.inlined(graph_def, _op_def, origins=origins, first=served.outputs)
        return cls(
            GraphDef(node=nodes, library=graph_def.library, versions=graph_def.versions), results, origins
        )

    def imported(self, signature: reference.Signature) -> reference.Graph:
        def moved(names: Any) -> dict[str, Any]:
            return {self.results.get(tensor_name(name), name): value for name, value in names.items()}

        fields: dict[str, Any] = {
            name: moved(getattr(signature, name)) for name in ("inputs", "output_shapes", "dtypes")
        }
        outputs = list(moved(dict.fromkeys(signature.outputs)))
        return reference.import_graph(self.graph_def, replace(signature, outputs=outputs, **fields))

    def annotate(self, graph: reference.Graph, tensors: reference.Inference) -> None:
        """Annotates the original functions. A node gets the shapes that all its calls agree on."""
        reference.annotate(self.graph_def, graph, tensors)
        found = defaultdict[int, list[Any]](list)
        for node in (
            node for node in self.graph_def.node if node.name in self.origins and node.name in graph.nodes
        ):
            origin = self.origins[node.name]
            shapes = found[id(origin)]
            shapes.append(node.attr.get("_output_shapes"))
            origin.attr.pop("_output_shapes", None)
            if shapes[0] is not None and shapes.count(shapes[0]) == len(shapes):
                origin.attr["_output_shapes"].CopyFrom(shapes[0])


def _op_def(op: str) -> OpDef | None:
    """As much as inlining needs: the outputs."""
    if (spec := lookup(op)) is None:
        return None
    lists = {name for name, attribute in spec.attributes.items() if attribute.kind == "list(type)"}
    return OpDef(
        output_arg=[
            {"name": name, "number_attr": repeats, "type_list_attr": dtype if dtype in lists else ""}
            for name, dtype, repeats, _ in spec.outputs
        ]
    )
