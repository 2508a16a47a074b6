"""The TensorFlow front end of coremltools, and its default passes on the intermediate language."""

import gc
import os
from collections.abc import Iterable

from .common import Json, Part, Unsupported, Untranslatable, adapter, crash_behind, has_unknown_rank, refusal
from .converters import CONVERTER, read_graph_def, tensorflow_ops, words_of

os.environ["TQDM_DISABLE"] = "1"

import coremltools
from coremltools.converters.mil.frontend.tensorflow.tf_op_registry import _TF_OPS_REGISTRY
from coremltools.converters.mil.mil.types.symbolic import any_variadic, is_symbolic

# An output that is a Const is folded away, and the next seven need complex tensors. The rest are refused or
# declined in nearly every graph.
PARTIAL_OPS = """
    Const Complex FFT IFFT IRFFT Imag RFFT Real
    CropAndResize If ImageProjectiveTransformV3 NonMaxSuppressionV5 Reverse StatelessIf StatelessWhile While
"""


def handshake(options: dict[str, str]) -> Json:
    return {
        "name": "coremltools",
        "version": coremltools.__version__,
        "ops": tensorflow_ops(_TF_OPS_REGISTRY),
        "partial_ops": PARTIAL_OPS.split(),
        "without": ["huge", "unknown-rank"],
    }


# An output that was folded away, a constant that TensorFlow has no kernel to fold, a dtype that an op lacks,
# a dim that it needs to know, and what needs a newer version of iOS.
LIMITS = [
    "Output node name",
    "cannot have no value",
    "from type domain",
    "known at compile time",
    "minimum_deployment_target",
]

gc.freeze()  # every conversion collects garbage thrice, and would walk all of TensorFlow each time


def find_tensors(request: Json) -> tuple[Json, Iterable[Part]]:
    if has_unknown_rank(request):
        raise Untranslatable("coremltools needs the rank of every input")
    graph_def = read_graph_def(request)
    try:
        program = coremltools.convert(
            graph_def, source="tensorflow", outputs=request["outputs"], convert_to="milinternal"
        )
    except NotImplementedError as error:
        raise Unsupported(error, CONVERTER) from None
    except Exception as error:
        raise crash_behind(error, CONVERTER) or refusal(words_of(error), *LIMITS, by=CONVERTER) from None
    main = program.functions["main"]
    parts = (Part(op.op_type, list(op.inputs)) for op in main.operations if op.op_type != "const")
    outputs = zip(request["outputs"], main.outputs, strict=True)
    return {name: describe(output.shape) for name, output in outputs}, parts


def describe(shape: tuple[int, ...]) -> Json:
    """Without a dtype, since Core ML narrows to the few that it has."""
    return {
        "shape": None if any_variadic(shape) else [None if is_symbolic(dim) else int(dim) for dim in shape]
    }


HANDSHAKE = handshake
answer = adapter(find_tensors, shapes_by=CONVERTER)
