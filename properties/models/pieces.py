"""Cuts a model into pieces that can be executed by themselves.

A *step* is a node that computes on the model's data, as opposed to its weights and sizes. A *piece* holds
some steps, together with the nodes that compute their weights and sizes. A Placeholder stands in for the
result of any other step.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b

from shapesmith.properties.graph import graphdef, registry, samples
from shapesmith.properties.graph.array import NUMPY_DTYPES
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs, producer, tensor_name
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.reduction.remove_nodes import stand_in
from shapesmith.properties.verdicts.corners import is_a_flow


@dataclass
class Pieces:
    """A model's steps, and the pieces that can be cut from them.

    With an `oracle`, a piece's integer inputs get the values that they have in the whole model. If the user
    gave the model's inputs, all the piece's inputs do.
    """

    model: Case
    truth: Truth
    oracle: Oracle | None = None
    _results: dict[str, bytes] = field(default_factory=dict)

    @cached_property
    def tensors(self) -> dict[str, list[str]]:
        """The tensors at which the model can be cut, by the name of their node, in topological order.

        A Placeholder or a Const can stand in for each of them. None lies inside a loop or is a handle.
        """
        nodes = graphdef.in_order(self.model.graph_def.node)
        used = {*self.model.outputs, *(name for node in nodes for name in data_inputs(node))}
        used = {name for name in used if not is_a_flow(self.model, name)}
        used -= {
            name
            for operands in self.model.operands.values()
            for arg, name in operands
            if arg.name == "flow_in"
        }
        found: dict[str, list[str]] = {node.name: [] for node in nodes if node.op not in SOURCES}
        for name in self.truth.static:
            if name in used and name in self.truth.runs[0].shapes and producer(name) in found:
                found[producer(name)].append(name)
        return {name: tensors for name, tensors in found.items() if tensors}

    @cached_property
    def steps(self) -> list[str]:
        """The names of the nodes that compute on the model's data or give its outputs, in topological order.

        Nodes that compute only weights or sizes are left out, and so are those at which the model cannot be
        cut.
        """
        edges = [
            NodeDef(name=node.name, input=data_inputs(node))
            for node in self.model.graph_def.node
            if facts(node.op).kind != "shape"
        ]
        data = graphdef.descendants(edges, self.model.feeds) | {*map(producer, self.model.outputs)}
        return [name for name in self.tensors if name in data]

    @cached_property
    def _step_set(self) -> frozenset[str]:
        return frozenset(self.steps)

    def members(self, steps: Collection[str], folded: Collection[str] = ()) -> set[str]:
        """Return the names of the nodes that a subgraph needs in order to compute the nodes in `steps`.

        Those are `steps` and the nodes behind their operands, such as weights and sizes. The walk back stops
        at any other node that computes on the model's data, and at the `folded` nodes, which Consts replace.
        """
        found, pending = set(steps), list(steps)
        while pending:
            for reference in self.model.nodes[pending.pop()].input:
                name = producer(reference)
                is_cut = (name in self._step_set or name in folded) and (
                    reference.startswith("^") or tensor_name(reference) in self.tensors[name]
                )
                is_only_awaited = reference.startswith("^") and name not in self._inside_control_flow
                if name not in found and not is_cut and not is_only_awaited:
                    found.add(name)
                    pending.append(name)
        return found

    @cached_property
    def _inside_control_flow(self) -> set[str]:
        """The names of the nodes that open a branch or a loop, or lie inside one.

        A control input from such a node puts its consumer into the branch or the loop, so a subgraph that is
        cut from the model must keep it.
        """
        nodes, executed = self.model.graph_def.node, {*map(producer, self.truth.runs[0].shapes)}
        controlled = graphdef.descendants(nodes, [node.name for node in nodes if facts(node.op).flow])
        unfetched = (self.model.nodes[name] for name in controlled - executed)
        opened = [node.name for node in nodes if facts(node.op).flow in ("enter", "switch")]
        edges = [node for node in unfetched if facts(node.op).flow != "exit"]
        return graphdef.descendants(edges, opened)

    def piece(self, steps: Sequence[str], folded: Collection[str] = (), *, every: bool = False) -> Case:
        """Return a subgraph of the model as a case: the nodes in `steps`, with their weights and sizes.

        Placeholders replace the data from other nodes, and Consts replace the `folded` nodes. The outputs are
        the results of `steps` that the subgraph does not use itself, or that are outputs of the model. With
        `every`, they are all results of `steps`.
        """
        members, nodes, sources = self.members(steps, folded), list[NodeDef](), dict[str, Source]()
        for node in (node for node in self.model.graph_def.node if node.name in members):
            inputs, parameters = [], {name for arg, name in registry.operands(node) if arg.is_parameter}
            for reference in node.input:
                if producer(reference) in members:
                    inputs.append(reference)
                elif not reference.startswith("^"):
                    name = tensor_name(reference)
                    if name not in sources:
                        sources[name] = self._stand_in(name, name in parameters)
                    inputs.append(sources[name].name)
            nodes.append(NodeDef(name=node.name, op=node.op, input=inputs, attr=node.attr))
        used = {name for node in nodes for name in data_inputs(node)}.difference(self.model.outputs)
        outputs = tuple(name for step in steps for name in self.tensors[step] if every or name not in used)
        feeds = {source.name: Value(source.shape, source.values) for source in sources.values()}
        feeds |= {
            sources[name].name: Value(sources[name].shape, data=data)
            for name, data in self._real_feeds(sources)
        }
        case = self.model.with_nodes([*(source.node() for source in sources.values()), *nodes], feeds)
        return replace(case, outputs=outputs or tuple(self.tensors[steps[-1]]))

    def _real_feeds(self, sources: Mapping[str, Source]) -> Iterator[tuple[str, bytes]]:
        """Yield (tensor name, bytes) for the subgraph's inputs that get their values from the whole model.

        `sources` maps each tensor from outside the subgraph to the Placeholder or Const that replaces it. If
        the user gave the model's inputs, all numeric Placeholders get real values. Otherwise only integers
        do, because made-up integers could be indices that the model never has. Without an oracle, none does.
        """
        if not self.oracle:
            return
        has_own_inputs = any(feed.data for feed in self.model.feeds.values())
        wanted = [
            name
            for name, source in sources.items()
            if producer(name) in self._step_set and source.dtype in NUMPY_DTYPES
            if has_own_inputs or ("int" in source.dtype and source.values is None)
        ]
        if missing := tuple(name for name in wanted if name not in self._results):
            self._results |= self.oracle.results(replace(self.model, outputs=missing).pruned())
        yield from ((name, self._results[name]) for name in wanted if self._results.get(name))

    def feeding(self, step: str) -> set[str]:
        """Return the names of the nodes that compute on the model's data and directly feed `step`."""
        taken = (name for member in self.members([step]) for name in data_inputs(self.model.nodes[member]))
        return {*map(producer, taken)} & self._step_set - {step}

    def digest(self) -> tuple[bytes, ...]:
        """Return a hash for each output. Models that differ only in the names of their nodes get the same."""
        digests, positions = (
            dict[str, bytes](),
            {name: position for position, name in enumerate(self.model.feeds)},
        )
        for node in graphdef.in_order(self.model.graph_def.node):
            nameless = NodeDef(op=node.op, attr=node.attr)
            for function in (
                one for value in nameless.attr.values() for one in (value.func, *value.list.func)
            ):
                if function.name:  # Freezing gives each copy of a function a number of its own.
                    function.name = function.name.partition("_frozen_")[0]
            inputs = [(digests.get(producer(name)), name.partition(":")[2]) for name in node.input]
            content = repr([inputs, positions.get(node.name)]).encode()
            digests[node.name] = blake2b(content + nameless.SerializeToString(deterministic=True)).digest()
        return tuple(digests[producer(name)] for name in self.model.outputs)

    def leading_to(self, step: str) -> list[str]:
        """Return, in order, the node `step` and those of its ancestors that compute on the model's data."""
        needed = graphdef.ancestors(self.model.graph_def.node, [step])
        return [other for other in self.steps if other in needed]

    def _stand_in(self, tensor: str, is_parameter: bool) -> Source:
        """Return the Placeholder or Const that replaces `tensor` in a subgraph that is cut from the model.

        A tensor that is computed from the model's data becomes a Placeholder. Any other becomes a Const,
        whose numbers are made up unless the tensor is small. `is_parameter` says that the tensor configures
        an op, as an axis does, so that a Placeholder keeps its known values too.
        """
        is_const = producer(tensor) not in self._step_set
        name = producer(tensor) if tensor.endswith(":0") else tensor.replace(":", "/port_")
        source = stand_in(self.truth, tensor, name, is_const or is_parameter).but(is_const=is_const)
        # Importers work out ranks that static inference does not know, and many need every input's rank.
        source = source.but(declared=source.shape) if source.declared is None else source
        if is_const and source.values is None and source.dtype.startswith("float"):
            return source.but(data=samples.weights(source.shape, source.dtype, len(name)).tobytes())
        return source
