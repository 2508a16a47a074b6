"""A `py:` target. TensorFlow's own importer stands where yours would."""

from pathlib import Path

import tensorflow as tf

HANDSHAKE = {"name": "tensorflow", "version": tf.__version__, "ops": ["AddV2", "ConcatV2", "Conv2D"]}


def answer(request: dict) -> dict:
    graph_def = tf.compat.v1.GraphDef.FromString(Path(request["graph"]).read_bytes())
    try:
        with tf.Graph().as_default():
            outputs = tf.import_graph_def(graph_def, name="", return_elements=request["outputs"])
    except (ValueError, tf.errors.OpError) as error:
        return {"rejected": str(error)}
    return {"tensors": {name: describe(out) for name, out in zip(request["outputs"], outputs, strict=True)}}


def describe(tensor: tf.Tensor) -> dict:
    return {"dtype": tensor.dtype.name, "shape": None if tensor.shape.rank is None else list(tensor.shape)}
