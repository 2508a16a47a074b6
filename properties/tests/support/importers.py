"""Small graphs for the adapters' tests, and ways to send them to an importer.

An importer is tested if SHAPESMITH_<NAME>_PYTHON names an interpreter that has it installed.
"""

import base64
import hashlib
import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_FLOAT, DT_INT32
from tensorboard.compat.tensorflow_stub.dtypes import as_dtype
from tensorboard.util.tensor_util import make_tensor_proto

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.targets.specs import resolve
from shapesmith.reference.tests.graphs import attr_map

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


class Graph:
    """A GraphDef that is built node by node. It starts with the Placeholder `x`."""

    def __init__(self, shape, dtype="float32"):
        self.graph_def = GraphDef(versions={"producer": 1000})
        self.inputs = {}
        self.feed("x", shape, dtype)

    def feed(self, name, shape, dtype="float32"):
        """Add a Placeholder, and return the graph."""
        dims = [{"size": -1 if dim is None else dim} for dim in shape or []]
        attr = {
            "dtype": {"type": as_dtype(dtype).as_datatype_enum},
            "shape": {"shape": {"dim": dims, "unknown_rank": shape is None}},
        }
        self.graph_def.node.add(name=name, op="Placeholder", attr=attr_map(attr))
        self.inputs[f"{name}:0"] = Tensor(None if shape is None else tuple(shape), dtype)
        return self

    def add(self, name, op, *inputs, **attrs):
        """Add a node, and return the graph.

        An input is a tensor's name, or the value of a new Const. `T` is float32 unless it is given, and an
        attribute of None is left out.
        """
        sources = [self.source(f"{name}/{index}", value) for index, value in enumerate(inputs)]
        attr = {
            key: attr_value(key, value)
            for key, value in {"T": DT_FLOAT, **attrs}.items()
            if value is not None
        }
        self.graph_def.node.add(name=name, op=op, input=sources, attr=attr_map(attr))
        return self

    def source(self, name, value):
        """Return `value` if it is a tensor's name. Otherwise add it as a Const, and return `name`."""
        if isinstance(value, str):
            return value
        tensor = make_tensor_proto(value)
        attr = {"dtype": {"type": tensor.dtype}, "value": {"tensor": tensor}}
        return self.graph_def.node.add(name=name, op="Const", attr=attr_map(attr)).name

    def ask(self, target, *outputs):
        return target.ask(Case(self.graph_def, {}, outputs))

    def outcome(self, target, output="y:0"):
        """Return the target's shape for `output`, or its crash's message, or else its kind of answer."""
        answer = self.ask(target, output)
        if answer.kind == "tensors":
            return list(answer.tensors[output].shape)
        return answer.message if answer.kind == "crash" else answer.kind


def attr_value(key, value):
    if key[0] == "T" or key == "Index":
        return {"type": value}
    if isinstance(value, float):
        return {"f": value}
    if isinstance(value, list):
        return {"list": {"i": value}}
    if isinstance(value, str):
        return {"s": value.encode()}
    return {"b": value} if isinstance(value, bool) else {"i": value}


def one(op, shape, *operands, **attrs):
    """Return a graph with the one op `y`, which takes an `x` of this shape and then the `operands`."""
    return Graph(shape).add("y", op, "x", *operands, **attrs)


def ones(*shape):
    return np.ones(shape, np.float32)


def window(**attrs):
    """Return the attributes of a plain convolution or pool, updated with `attrs`."""
    return {"strides": [1, 1, 1, 1], "padding": "VALID", "data_format": "NHWC", **attrs}


def tail(size, begin, step):
    """Return the graph of `x[begin::step]`, for a vector of this size."""
    masks = dict.fromkeys(["begin_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    return one("StridedSlice", [size], [begin], [0], [step], Index=DT_INT32, end_mask=1, **masks)


def nchw_pool(height, width):
    size = [1, 1, height, width]
    return one("MaxPool", [1, 1, 4, 2], **window(ksize=size, strides=size, data_format="NCHW"))


def convolution():
    return Graph([1, 5, 6, 2]).add("c", "Conv2D", "x", ones(2, 2, 2, 3), **window())


def noise(*shape):
    """Return a float32 array of random numbers that depend only on the shape."""
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def interpreter_of(importer):
    """Return the Python interpreter that has this importer, or skip the test if none is named."""
    variable = f"SHAPESMITH_{importer.upper()}_PYTHON"
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@contextmanager
def conversation(spec, python=None, folder=None):
    """Start a target, and yield a function `send(graph, outputs, feeds=None)` that returns its reply.

    The request and the reply are plain JSON, and do not pass through shapesmith's own client.
    `send.handshake` holds the target's handshake.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(resolve(spec, python).command, cwd=folder, **pipes) as process,
        tempfile.TemporaryDirectory() as scratch,
    ):

        def exchange(message):
            print(msgspec.json.encode(message).decode(), file=process.stdin, flush=True)
            return json.loads(next(line for line in process.stdout if line.strip()))

        def send(graph, outputs, feeds=None):
            serialized = graph.graph_def.SerializeToString(deterministic=True)
            path = Path(scratch, f"{hashlib.sha1(serialized).hexdigest()}.pb")  # One graph has one path.
            path.write_bytes(serialized)
            request = {"id": 1, "graph": str(path), "inputs": graph.inputs, "outputs": outputs}
            if feeds is not None:
                request["feeds"] = {name: encoded(feed) for name, feed in feeds.items()}
            return exchange(request)

        send.handshake = exchange({"protocol": 1})
        yield send


def encoded(array):
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": data}


def decoded(result):
    return np.frombuffer(base64.b64decode(result["data"]), result["dtype"]).reshape(result["shape"])
