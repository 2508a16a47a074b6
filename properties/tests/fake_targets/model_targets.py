"""Targets for the tests of `check --model`. Most are wrong on one part of a model."""

from functools import partial
from pathlib import Path

from shapesmith.properties.graph import graphdef
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import nodes

HANDSHAKE = {"name": "fake", "version": "1"}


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
