"""Applies the rules to the nodes in topological order. Only loops are revisited, until nothing changes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast

import numpy as np

from shapesmith.reference import limits
from shapesmith.reference.domain.labels import Violation
from shapesmith.reference.domain.layout import Padding, Windowed
from shapesmith.reference.domain.shapes import UNKNOWN, Ints, Shape, checked
from shapesmith.reference.domain.tensor import Tensor, is_small
from shapesmith.reference.errors import GraphError, Undetermined, require
from shapesmith.reference.files.signature import fit
from shapesmith.reference.importing.graph import CallPath, Graph, Node, Operation, node_of
from shapesmith.reference.importing.ordering import NEXT_ITERATIONS
from shapesmith.reference.inference.blame import with_operand_named
from shapesmith.reference.inference.loops import infer_with_loops
from shapesmith.reference.inference.results import Body, Inference
from shapesmith.reference.memory import gc_paused
from shapesmith.reference.ops.rule import Callee, Output
from shapesmith.reference.ops.sources import const

Tensors = dict[str, Tensor]


@gc_paused()
def infer(graph: Graph) -> Inference:
    """Return the dtype and shape of every tensor. Raises GraphError if the graph is invalid."""
    calls = _Calls(graph)
    tensors: Tensors = {}
    with np.errstate(all="ignore"):
        main = _Scope(calls, (), graph.nodes, tensors, graph.inputs).run()
    for name, stated in graph.outputs.items():
        node = graph.nodes[node_of(name)]
        try:
            fitted = fit(tensors[name], stated)
        except GraphError as error:
            error.locate(node.name, node.op)
            raise
        if node.operation.rule is None:
            tensors[name] = fitted
    return Inference(
        tensors,
        inputs={name: tensors[name] for name in graph.inputs},
        outputs={name: tensors[name] for name in graph.outputs},
        unsupported_ops=sorted(calls.unsupported),
        paddings=main.paddings,
        input_keys=graph.input_keys,
        output_keys=graph.output_keys,
        nodes=graph.nodes,
        _bodies=calls.bodies,
        _calls=graph.calls,
    )


class _Calls:
    """Infers function calls, and holds the state that one inference shares across all of them."""

    def __init__(self, graph: Graph):
        self.graph = graph
        self.unsupported: set[str] = set()
        self.bodies: dict[CallPath, Body] = {}
        self._stack: list[str] = []
        self._visits = limits.VISITS_PER_NODE * (len(graph.nodes) + graph.library_size) + limits.EXTRA_VISITS

    def spend(self, visits: int) -> None:
        """Take `visits` from the budget of node visits. Raises GraphError once the budget is used up."""
        self._visits -= visits
        require(self._visits >= 0, "limit.steps")

    def __call__(self, path: CallPath, callee: Callee, arguments: Sequence[Tensor]) -> list[Tensor]:
        """Infer the function `callee` for these arguments, and return its results.

        `path` names the calling nodes that lead to this call. The results of a recursive call are unknown.
        """
        function = self.graph.function(callee)
        if len(arguments) != (count := len(function.parameters)):
            detail = f"function {callee.name!r} gets {len(arguments)} arguments, and must get {count}"
            raise GraphError("call.argument-count", detail)
        if callee.name in self._stack:
            return [Tensor(None, UNKNOWN) for _ in function.results]
        require(len(self._stack) < limits.CALL_DEPTH, "limit.call-depth")
        parameters = zip(function.parameters.items(), arguments, strict=True)
        bound = {name: _with_dtype(argument, dtype) for (name, dtype), argument in parameters}
        self._stack.append(callee.name)
        try:
            body = self.bodies[path] = _Scope(self, path, function.nodes, bound, {}).run()
        except GraphError as error:
            error.context.append(f"in function {callee.name!r}")
            raise
        finally:
            self._stack.pop()
        return [body.tensors[name] for name in function.results]


class _Scope:
    """Infers the nodes of the main graph, or of one call of a function.

    `tensors` begins with the function's arguments, and is filled in. `fed` holds what is declared of the
    graph's inputs.
    """

    def __init__(
        self,
        calls: _Calls,
        path: CallPath,
        nodes: Mapping[str, Node],
        tensors: Tensors,
        fed: Mapping[str, Tensor],
    ):
        self._calls = calls
        self._path = path
        self._nodes = nodes
        self._tensors = tensors
        self._fed = fed
        self._paddings: dict[str, Padding] = {}

    def run(self) -> Body:
        self._calls.spend(len(self._nodes) + 1)
        tensors = self._tensors
        if any(node.operation.op in NEXT_ITERATIONS for node in self._nodes.values()):
            infer_with_loops(self._nodes, tensors, self._visit, self._calls.spend)
        else:
            for node in self._nodes.values():
                self._visit(node, list(map(tensors.__getitem__, node.inputs)))
        paddings = {name: [Shape(pair).as_list() for pair in pairs] for name, pairs in self._paddings.items()}
        return Body(self._nodes, tensors, paddings)

    def _visit(self, node: Node, inputs: list[Tensor]) -> None:
        """Infer a node's outputs and store them. An error gains the node's name and a list of its inputs."""
        try:
            outputs = [const(value=node.constant)] if node.constant else self._apply(node, inputs)
            for port, tensor in enumerate(outputs):
                name = f"{node.name}:{port}"
                self._tensors[name] = fit(tensor, self._fed[name]) if name in self._fed else tensor
        except GraphError as error:
            if isinstance(error, Violation) and error.node is None:
                error = with_operand_named(error, node.operation, inputs)
            error.locate(node.name, node.op, map(self._describe_input, node.inputs[:12], inputs))
            raise error from None

    def _apply(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        """Return a node's outputs, as its shape rule and then its value rule give them."""
        operation = node.operation
        rule, dtypes = operation.rule, operation.output_dtypes
        if len(dtypes) > 1:
            self._calls.spend(len(dtypes) // limits.OUTPUTS_PER_NODE)
        if rule is None:
            self._calls.unsupported.add(operation.op)
            return [Tensor(dtype, UNKNOWN) for dtype in dtypes]
        try:
            if rule.calls:
                call = partial(self._calls, (*self._path, node.name))
                result = rule.shape(*inputs, call=call, **operation.shape_keywords)
            else:
                result = rule.shape(*inputs, **operation.shape_keywords)
        except Undetermined:
            result = UNKNOWN
        if isinstance(result, list):
            outputs = [
                self._tensor(node, dtype, output) for dtype, output in zip(dtypes, result, strict=True)
            ]
        elif len(dtypes) == 1:  # nearly every node, and faster without a comprehension
            outputs = [self._tensor(node, dtypes[0], result)]
        else:
            outputs = [self._tensor(node, dtype, result) for dtype in dtypes]
        if rule.value and outputs and is_small(outputs[0].dtype, outputs[0].shape):
            _fold(operation, inputs, outputs)
        return outputs

    def _tensor(self, node: Node, dtype: str | None, output: Output) -> Tensor:
        """Convert one output of a shape rule, which may be dims, a Shape or a Tensor, to a Tensor.

        A convolution or a pool also returns the amounts that it pads by, which are kept in `_paddings`.
        """
        if isinstance(output, tuple):
            return Tensor(dtype, checked(output))
        if isinstance(output, Shape):
            return Tensor(dtype, output)
        if isinstance(output, Windowed):
            self._paddings[node.name] = output.padding
            return Tensor(dtype, checked(output.dims))
        return _with_dtype(output, dtype)

    def _describe_input(self, name: str, tensor: Tensor) -> str:
        """Return a line for an error message that shows an input, and the op that produced it."""
        source = self._nodes.get(node_of(name))
        origin = "a parameter" if source is None else source.op
        if source and source.inputs:
            origin += f" of {', '.join(source.inputs[:3])}"
            if len(source.inputs) > 3:
                origin += ", ..."
        return f"input {name}: {tensor}, from {origin}"


def _with_dtype(tensor: Tensor, dtype: str | None) -> Tensor:
    """Return the tensor with the declared `dtype`. If that changes its dtype, its folded value is dropped.

    As in TensorFlow, a function's dtypes are not checked against those of its caller.
    """
    return tensor if tensor.dtype == dtype else Tensor(dtype, tensor.shape, None, tensor.contents)


def _fold(operation: Operation, inputs: list[Tensor], outputs: list[Tensor]) -> None:
    """Set the `value` of each small output, as far as the op's value rule can compute it."""
    assert operation.rule
    assert operation.rule.value
    try:
        result = operation.rule.value(*inputs, **operation.value_keywords)
    except Undetermined:
        return
    values = result if isinstance(result, list) else [result]
    for tensor, value in zip(outputs, values, strict=True):
        if is_small(tensor.dtype, tensor.shape):
            tensor.value = np.asarray(value, object).reshape(cast(Ints, tensor.dims))
