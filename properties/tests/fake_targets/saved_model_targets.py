"""Targets that take SavedModels and keep state between calls.

`right` is TensorFlow itself, and each of the others adds a fault or a limitation to it.
"""

import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import numpy as np
import tensorflow as tf

from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import nodes
from shapesmith.properties.tests.faulty import running
from shapesmith.properties.tests.faulty.miscalculating import Fault

HANDSHAKE = {"name": "loader", "version": "1", "runs": True, "saved_models": True, "state": True}


def right(request):
    if "feeds" not in request or "saved_model" not in request:
        return running.rounded(request)
    named = request["saved_model"]
    loaded = tf.saved_model.load(named["folder"], named["tags"])
    for feeds in (*request.get("earlier_feeds", ()), request["feeds"]):
        arguments = {key: tf.constant(feeds[tensor]) for key, tensor in named["inputs"].items()}
        results = loaded.signatures[named["signature"]](**arguments)
    return {"results": {tensor: results[key].numpy() for key, tensor in named["outputs"].items()}}


def changed(request, change):
    """Return the correct reply, but with `change` applied to each result."""
    reply = right(request)
    if "results" in reply:
        reply["results"] = {name: change(result) for name, result in reply["results"].items()}
    return reply


def drops_updates(request):
    return right(request | {"earlier_feeds": []})


def adds_state(request):
    return changed(request, lambda result: result * (1 + len(request.get("earlier_feeds", ()))))


def declines_later_calls(request):
    return {"unsupported": "one call is enough"} if "earlier_feeds" in request else right(request)


def takes_only_batches_of_one(request):
    is_larger = any(len(feed) != 1 for feed in request.get("feeds", {}).values())
    return {"unsupported": "the batch must be 1"} if is_larger else right(request)


def loses_the_checkpoint(request):
    return changed(request, np.zeros_like) if "saved_model" in request else right(request)


def zeros_for_the_whole(request):
    is_whole = len(request["outputs"]) == 1 and nodes(request, "Log")
    return changed(request, np.zeros_like) if is_whole else right(request)


def ignores_align_corners(request):
    if "feeds" not in request:
        return reference.answer(request)
    return running.serve(request, faults=[Fault("ResizeBilinear", lambda n: n.right(align_corners=False))])


def declines_sigmoid(request):
    message = "'tf.Sigmoid' op is no built-in op\nPlease consider SELECT_TF_OPS."
    return {"unsupported": f"error: {message}"} if nodes(request, "Sigmoid") else right(request)


def warns(request):
    reply = right(request)
    return reply | {"warning": "Failed to apply merge_duplication"} if "tensors" in reply else reply


def warns_and_miscalculates(request):
    return changed(request, np.negative) if "feeds" in request else warns(request)
