"""Compares the values that the reference folds with those that TensorFlow computes.

A verdict sees a value only where it becomes a shape, and most values never do.
"""

from collections.abc import Iterator
from itertools import product
from math import isclose, isnan

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.tests.support.sketch import c, case_of, op
from shapesmith.reference import Inference
from shapesmith.reference.ops.arithmetic import ON_NUMBERS

SAMPLES: dict[str, list[float]] = {
    "bool": [False, True],
    "int32": [-7, -2, 0, 1, 2, 7],
    "float32": [-2.5, -0.75, 0, 0.5, 1.5, 7],
}


def arithmetic() -> Iterator[Case]:
    """Yield cases of constants for each op that is folded elementwise, with values on both sides of zero."""
    for name, (dtype, values) in product(ON_NUMBERS, SAMPLES.items()):
        signature = registry.signature(name)
        if signature and dtype in signature.allowed.get("T", [signature.inputs[0].dtype or dtype]):
            for others in product(values, repeat=len(signature.inputs) - 1):
                yield case_of(op(name, c(values, dtype), *(c(other, dtype) for other in others)))


def probed(case: Case, tensors: Inference) -> Case:
    """Return the case with an Identity on each folded output: the oracle reports only consumed values."""
    probes = []
    for number, name in enumerate(case.outputs):
        if tensors[name].value is not None:
            probes.append(graphdef.NodeDef(name=f"probe_{number}", op="Identity", input=[name]))
            graphdef.write_attr(probes[-1].attr["T"], "type", tensors[name].dtype)
    return case.with_nodes([*case.graph_def.node, *probes])


def compared(tensors: Inference, truth: Truth) -> Iterator[tuple[str, bool]]:
    """Yield the tensor's name, and whether the values agree, for each element that both sides know."""
    for name, computed in truth.values.items():
        if (folded := tensors[name].value) is not None:
            for ours, theirs in zip(folded.ravel().tolist(), computed, strict=True):
                if isinstance(ours, int | float):
                    yield name, isclose(ours, theirs, rel_tol=1e-5) or (isnan(ours) and isnan(theirs))
