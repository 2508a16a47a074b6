"""An importer of two ops and its adapter in one file. It has a bug in AvgPool, which start.md fixes."""

from pathlib import Path

from tensorboard.compat.proto.graph_pb2 import GraphDef

HANDSHAKE = {
    "name": "toy",
    "version": "1",
    "ops": ["Relu", "AvgPool"],
    "without": ["dynamic", "invalid", "nchw", "shuffled-nodes"],
}


def pooled(size: int, window: int, stride: int, padding: bytes) -> int:
    if padding == b"SAME":
        return size // stride
    return max((size - window + stride) // stride, 0)


def answer(request: dict) -> dict:
    shapes = {}
    for node in GraphDef.FromString(Path(request["graph"]).read_bytes()).node:
        operands = [shapes[name.removesuffix(":0")] for name in node.input if not name.startswith("^")]
        if node.op == "Placeholder":
            shapes[node.name] = request["inputs"][f"{node.name}:0"]["shape"]
        elif node.op == "Const":
            shapes[node.name] = [dim.size for dim in node.attr["value"].tensor.tensor_shape.dim]
        elif node.op == "Relu":
            shapes[node.name] = operands[0]
        else:
            axes = zip(operands[0], node.attr["ksize"].list.i, node.attr["strides"].list.i, strict=True)
            shapes[node.name] = [pooled(*axis, node.attr["padding"].s) for axis in axes]
    return {"tensors": {f"{name}:0": {"shape": shape} for name, shape in shapes.items()}}
