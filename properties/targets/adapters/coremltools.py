"""The TensorFlow front end of coremltools, up to its intermediate language and without its passes."""

import gc
import os

from .common import COMMON_OPS, Json, Unsupported, adapter, has_unknown_rank, read_graph, refusal

os.environ["TQDM_DISABLE"] = "1"

import coremltools
import tensorflow as tf
from coremltools.converters.mil.mil.types.symbolic import any_variadic, is_symbolic

OTHER_OPS = """
    Acos Asin Atan Conv3D Conv3DBackpropInputV2 Cumsum DivNoNan Einsum FakeQuantWithMinMaxVars IdentityN Log1p
    LogicalNot NonMaxSuppressionV3 PlaceholderWithDefault RandomStandardNormal RandomUniform Range
    ReverseSequence TruncatedNormal Where
"""
HANDSHAKE = {
    "name": "coremltools",
    "version": coremltools.__version__,
    "ops": sorted((COMMON_OPS + OTHER_OPS).split()),
    "without": ["huge", "unknown-rank"],
}

# An output that was folded away, a constant that TensorFlow has no kernel to fold, a dtype that an op lacks,
# and a dim that it needs to know.
LIMITS = ["Output node name", "cannot have no value", "from type domain", "known at compile time"]

gc.freeze()  # every conversion collects garbage thrice, and would walk all of TensorFlow each time


def find_tensors(request: Json) -> Json:
    if has_unknown_rank(request):
        raise Unsupported("coremltools needs the rank of every input")
    graph_def = tf.compat.v1.GraphDef.FromString(read_graph(request))
    try:
        program = coremltools.convert(
            graph_def,
            source="tensorflow",
            outputs=request["outputs"],
            convert_to="milinternal",
            pass_pipeline=coremltools.PassPipeline.EMPTY,
        )
    except NotImplementedError as error:
        raise Unsupported(error) from None
    except Exception as error:
        raise refusal(f"{type(error).__name__}: {error}", *LIMITS) from None
    outputs = program.functions["main"].outputs
    return {name: describe(output.shape) for name, output in zip(request["outputs"], outputs, strict=True)}


def describe(shape: tuple[int, ...]) -> Json:
    """Without a dtype, since Core ML narrows to the few that it has."""
    return {
        "shape": None if any_variadic(shape) else [None if is_symbolic(dim) else int(dim) for dim in shape]
    }


answer = adapter(find_tensors)
