"""A `py:` target. TensorFlow's own importer stands where yours would."""

import os
from pathlib import Path

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # Some of oneDNN's kernels return wrong shapes.

import tensorflow as tf

HANDSHAKE = {
    "name": "tensorflow",
    "version": tf.__version__,
    "ops": ["AddV2", "ConcatV2", "Conv2D"],
    "runs": True,  # leave this out, and no request has feeds
}


def answer(request: dict) -> dict:
    graph_def = tf.compat.v1.GraphDef.FromString(Path(request["graph"]).read_bytes())
    try:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
        outputs = {name: graph.get_tensor_by_name(name) for name in request["outputs"]}
    except (ValueError, tf.errors.OpError) as error:
        return {"rejected": str(error)}
    if "feeds" not in request:
        return {"tensors": {name: describe(output) for name, output in outputs.items()}}
    try:
        with tf.compat.v1.Session(graph=graph) as session:
            return {"results": session.run(outputs, request["feeds"])}  # NumPy arrays, in and out
    except tf.errors.OpError as error:
        return {"unsupported": error.message}  # such as NCHW, for which the CPU has no kernel


def describe(tensor: tf.Tensor) -> dict:
    return {"dtype": tensor.dtype.name, "shape": None if tensor.shape.rank is None else list(tensor.shape)}
