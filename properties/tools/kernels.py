"""Prints, for each op, the dtypes of data for which TensorFlow has a CPU kernel.

`record` stores the output as fixtures/kernel_dtypes.tsv, which `graph.registry` reads.
"""

from collections.abc import Iterator

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.graphdef import DTYPE_NAMES
from shapesmith.properties.oracle import internals
from shapesmith.properties.strategies.recipes import RECIPES

NUMBERS = {
    *("bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"),
    *registry.INDEX_DTYPES,
}


def dtypes(op: str) -> Iterator[str]:
    """Yield the dtypes that the op's CPU kernels take as the first input that is data, and not a parameter.

    A kernel that does not constrain this input takes every dtype that the op allows. Only the dtypes in
    `NUMBERS` are yielded, and some more than once.
    """
    signature = registry.signature(op)
    if not signature:
        return
    data = [arg for arg in signature.inputs if not arg.is_parameter]
    if data and (name := data[0].type_attr):
        for kernel in internals.kernel_defs(op):
            if kernel.device_type == "CPU" and not kernel.label:
                limits = [limit.allowed_values.list.type for limit in kernel.constraint if limit.name == name]
                taken = {DTYPE_NAMES[number] for number in limits[0]} if limits else NUMBERS
                yield from taken.intersection(NUMBERS, signature.allowed.get(name, NUMBERS))


if __name__ == "__main__":
    for op in sorted(RECIPES):
        if found := sorted(set(dtypes(op))):
            print(op, *found, sep="\t")
