"""Targets that answer only shapes, and are wrong in known ways."""

import os
import signal
import time
from functools import partial
from pathlib import Path

from shapesmith.properties.graph import graphdef
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import graph_of, nodes, unknown_shapes

HANDSHAKE = {"name": "fake", "version": "1"}


def faithful(request):
    """Answer correctly, but report only the outputs, as many real adapters do."""
    reply = reference.answer(request)
    if "tensors" in reply:
        reply["tensors"] = {name: reply["tensors"].get(name, {"shape": None}) for name in request["outputs"]}
    return reply


def rejects_all(request):
    return {"rejected": "no"}


def declines_all(request):
    return {"unsupported": "no"}


def knows_nothing(request):
    return {"tensors": request["inputs"] | unknown_shapes(request)["tensors"]}


def guesses(request):
    """Report 1 for every unknown dim."""
    reply = faithful(request)
    for tensor in reply.get("tensors", {}).values():
        tensor["shape"] = tensor["shape"] and [1 if size is None else size for size in tensor["shape"]]
    return reply


def hangs(request):
    time.sleep(600)


def answers_garbage(request):
    return {"tensors": "garbage"}


def declines_relu(request):
    return {"unsupported": "no"} if nodes(request, "Relu") else faithful(request)


def dies_on_keep_dims(request):
    if any(graphdef.attr(node, "keep_dims") is True for node in nodes(request, "Mean")):
        os.kill(os.getpid(), signal.SIGSEGV)
    return faithful(request)


def needs_weights_as_bytes(request):
    is_listed = any(node.attr["value"].tensor.float_val for node in nodes(request, "Const"))
    return {"rejected": "no weights"} if is_listed else faithful(request)


def needs_every_attr(request):
    """Crash if a BiasAdd, or an AvgPool with SAME padding, leaves out its `data_format`.

    The condition on the padding makes the pool's finding require more than the absent default.
    """
    pools = [node for node in nodes(request, "AvgPool") if graphdef.attr(node, "padding") == "SAME"]
    has_all = all("data_format" in node.attr for node in pools + nodes(request, "BiasAdd"))
    return faithful(request) if has_all else {"error": "KeyError"}


def hangs_on_tanh(request):
    return hangs(request) if nodes(request, "Tanh") else faithful(request)


def _miscounts_slices(request, mask):
    """Return a reply in which each StridedSlice that sets `mask` has one dim too many."""
    reply = reference.answer(request)
    if "tensors" not in reply:
        return reply
    for node in nodes(request, "StridedSlice"):
        tensor = reply["tensors"][f"{node.name}:0"]
        if graphdef.attr(node, mask) and tensor["shape"] is not None:
            tensor["shape"] = [*tensor["shape"], 1]
    return reply


def one_slicing_bug(request):
    return _miscounts_slices(request, "new_axis_mask")


def two_slicing_bugs(request):
    reply = one_slicing_bug(request)
    return reply if reply != reference.answer(request) else _miscounts_slices(request, "shrink_axis_mask")


def crashes_on_new_axes(request):
    assert not any(graphdef.attr(node, "new_axis_mask") for node in nodes(request, "StridedSlice"))
    return faithful(request)


def stalls_once(request):
    if not Path("stalled").exists():
        Path("stalled").touch()
        hangs(request)
    return faithful(request)


def declines_strides(request):
    is_strided = any(max(graphdef.attr(node, "strides"), default=1) > 1 for node in nodes(request, "MaxPool"))
    return {"unsupported": "no strides"} if is_strided else faithful(request)


def declines_new_axes(request):
    has_one = any(graphdef.attr(node, "new_axis_mask") for node in nodes(request, "StridedSlice"))
    return {"unsupported": "no new axes"} if has_one else faithful(request)


def crashes_otherwise_on_new_axes(request):
    if any(graphdef.attr(node, "new_axis_mask") for node in nodes(request, "StridedSlice")):
        raise MemoryError
    return faithful(request)


def wrong_on_tanh(request):
    reply = reference.answer(request)
    if "tensors" not in reply:
        return reply
    for node in nodes(request, "Tanh"):
        reply["tensors"][f"{node.name}:0"]["dtype"] = "string"
    return reply


def wrong_on_tanh_then_garbage(request):
    """Give Tanh a wrong dtype and, once a finding has been written, break the protocol on a Mean."""
    if nodes(request, "Mean") and Path("shapesmith-out/findings").exists():
        return answers_garbage(request)
    return wrong_on_tanh(request)


def crashes_on_tanh_in_a_function(request):
    library = graph_of(request).library
    assert all(node.op != "Tanh" for function in library.function for node in function.node_def)
    return faithful(request)


# Targets for `check --model`. Most are wrong on one part of a model.


def recording(request):
    """Answer correctly, and save the first graph that is asked about as `asked.pb` in the current folder."""
    if not Path("asked.pb").exists():
        Path("asked.pb").write_bytes(Path(request["graph"]).read_bytes())
    return reference.answer(request)


def declines_two_ops_and_miscounts_tanh(request):
    for name in "Relu", "Rsqrt":
        if nodes(request, name):
            return {"unsupported": f"no {name}"}
    return _with_an_extra_dim(request, nodes(request, "Tanh"))


def says_nothing_of_relu(request):
    tensors = reference.answer(request)["tensors"]
    return {"tensors": tensors | {f"{node.name}:0": {"shape": None} for node in nodes(request, "Relu")}}


def has_a_limited_adapter(request):
    return {"unsupported": "cannot name the outputs", "quoted": False}


def runs_out_of_memory(request):
    raise MemoryError


def _quoting(kind, request):
    """Reply with a `kind` of refusal whose message quotes the graph's constants, if it has any."""
    constants = [graphdef.const_values(node) for node in nodes(request, "Const")]
    return {kind: f"cannot fold the bias {constants}"} if constants else reference.answer(request)


unsupported_with_its_constants = partial(_quoting, "unsupported")
rejected_with_its_constants = partial(_quoting, "rejected")
error_with_its_constants = partial(_quoting, "error")


def rejects_one_bias(request):
    reply = rejected_with_its_constants(request)
    return reply if "0.73123" in reply.get("rejected", "") else reference.answer(request)


def refuses_inner_outputs(request):
    return {"rejected": "too many outputs"} if len(request["outputs"]) > 1 else reference.answer(request)


def has_two_errors(request):
    if nodes(request, "Tanh") and nodes(request, "Sigmoid"):
        return {"rejected": "cannot fuse these"}
    return {"rejected": "lonely layer"} if nodes(request, "Tanh") else reference.answer(request)


def miscounts_one_depthwise(request):
    """Add a dim to a strided depthwise convolution of 192 channels, of which MobileNetV2 has one."""
    shapes = reference.answer(request).get("tensors", {})
    strided = (
        node for node in nodes(request, "DepthwiseConv2dNative") if graphdef.attr(node, "strides")[1] > 1
    )
    return _with_an_extra_dim(request, [n for n in strided if shapes[f"{n.name}:0"]["shape"][-1] == 192])


def miscounts_softmax_of_rank_4(request):
    shapes = reference.answer(request).get("tensors", {})
    return _with_an_extra_dim(
        request, [n for n in nodes(request, "Softmax") if len(shapes[f"{n.name}:0"]["shape"]) == 4]
    )


def miscounts_gather(request):
    return _with_an_extra_dim(request, nodes(request, "GatherV2"))


def _with_an_extra_dim(request, wrong_nodes):
    """Return a reply in which each of the `wrong_nodes` has one dim too many.

    The reply holds only the outputs, so a wrong node shows only when it is asked for.
    """
    tensors = reference.answer(request)["tensors"]
    for node in wrong_nodes:
        tensors[f"{node.name}:0"]["shape"] = [*(tensors[f"{node.name}:0"]["shape"] or ()), 1]
    return {"tensors": {name: tensors[name] for name in request["outputs"]}}
