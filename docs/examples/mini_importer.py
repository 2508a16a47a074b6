"""A tiny importer that knows nothing of shapesmith. In start.md it stands where yours would."""

from pathlib import Path

from tensorboard.compat.proto.graph_pb2 import GraphDef

INPUT_COUNTS = {"Placeholder": 0, "Const": 0, "Relu": 1, "MatMul": 2}


class InvalidGraph(Exception):
    """The graph breaks a rule of TensorFlow."""


def load(path: str) -> dict[str, list[int]]:
    """Return the shape of each node's output, by the node's name. An unknown dim is -1."""
    nodes = {node.name: node for node in GraphDef.FromString(Path(path).read_bytes()).node}

    def shape_of(name: str, consumers: tuple[str, ...] = ()) -> list[int]:
        if name not in nodes:
            raise InvalidGraph(f"there is no node {name}")
        if name in consumers:
            raise InvalidGraph(f"{name} depends on itself")
        inputs = [source.removesuffix(":0") for source in nodes[name].input if not source.startswith("^")]
        return apply_rule(nodes[name], [shape_of(source, (*consumers, name)) for source in inputs])

    return {name: shape_of(name) for name in nodes}


def apply_rule(node, operands: list[list[int]]) -> list[int]:
    if node.op not in INPUT_COUNTS:
        raise NotImplementedError(f"there is no rule for {node.op}")
    if len(operands) != INPUT_COUNTS[node.op]:
        raise InvalidGraph(f"{node.name} has the wrong number of inputs")
    if node.op == "Placeholder":
        return [dim.size for dim in node.attr["shape"].shape.dim]
    if node.op == "Const":
        return [dim.size for dim in node.attr["value"].tensor.tensor_shape.dim]
    if node.op == "Relu":
        return operands[0]
    rows, left_inner = matrix(operands[0], node.attr["transpose_a"].b)
    right_inner, columns = matrix(operands[1], node.attr["transpose_b"].b)
    if left_inner != right_inner and -1 not in (left_inner, right_inner):
        raise InvalidGraph("the inner dims differ")
    return [rows, columns]


def matrix(shape: list[int], is_transposed: bool) -> list[int]:
    if len(shape) != 2:
        raise InvalidGraph("MatMul takes matrices")
    return shape[::-1] if is_transposed else shape
