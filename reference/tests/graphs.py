"""Short functions that build GraphDefs and their parts, for tests."""

import numpy as np
import pytest
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.attr_value_pb2 import AttrValue
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef

from shapesmith.reference import GraphError, Signature, import_graph, infer

FLOAT = {"type": types_pb2.DT_FLOAT}
INT = {"type": types_pb2.DT_INT32}
BOOL = {"type": types_pb2.DT_BOOL}


def types(*dtypes):
    return {"list": {"type": [dtype["type"] for dtype in dtypes]}}


def func(name):
    return {"func": {"name": name}}


def shape_proto(sizes):
    if sizes is None:
        return {"unknown_rank": True}
    return {"dim": [{"size": -1 if size is None else size} for size in sizes]}


def _attribute(value):
    match value:
        case bool():
            return {"b": value}
        case int():
            return {"i": value}
        case str():
            return {"s": value.encode()}
        case list():
            return {"list": {"i": value}}
    return value


def attr_map(attributes):
    """Convert each value to an AttrValue. Before protobuf 6, a dict cannot stand for a message in a map."""
    return {key: AttrValue(**value) for key, value in attributes.items()}


def node(name, op, *inputs, **attributes):
    """Return a NodeDef. Its `T` is float32 unless given, and an op that has no `T` ignores that."""
    attributes = {key: _attribute(value) for key, value in {"T": FLOAT, **attributes}.items()}
    return NodeDef(name=name, op=op, input=inputs, attr=attr_map(attributes))


def placeholder(name, sizes, dtype=FLOAT):
    return node(name, "Placeholder", dtype=dtype, shape={"shape": shape_proto(sizes)})


def stored(name, dtype, sizes, **fields):
    """Return a Const whose TensorProto has exactly these `fields`, such as `int_val` or `tensor_content`."""
    tensor = {"dtype": dtype["type"], "tensor_shape": shape_proto(sizes), **fields}
    return node(name, "Const", dtype=dtype, value={"tensor": tensor})


def const(name, values):
    array = np.array(values, np.int32)
    return stored(name, INT, array.shape, tensor_content=array.tobytes())


def function(name, body, result):
    """Return a FunctionDef, as a dict, that takes the float32 `x` and returns the float32 tensor `result`."""
    signature = {"name": name, "input_arg": [{"name": "x", **FLOAT}], "output_arg": [{"name": "y", **FLOAT}]}
    return {"signature": signature, "node_def": body, "ret": {"y": result}}


def graph(*nodes, functions=(), producer=2000):
    return GraphDef(node=nodes, library={"function": functions}, versions={"producer": producer})


def inferred(graph_def, **signature):
    return infer(import_graph(graph_def, Signature(**signature)))


def shape_of_y(*nodes, **options):
    return inferred(graph(*nodes, **options))["y:0"].shape.as_list()


def refusal(graph_def, **signature):
    """Return the GraphError that importing or inferring the graph must raise."""
    with pytest.raises(GraphError) as caught:
        inferred(graph_def, **signature)
    return caught.value
