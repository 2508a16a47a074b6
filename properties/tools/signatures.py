"""Prints TensorFlow's OpDef of each op that has a recipe, one on each line.

`record` stores the output as fixtures/op_registry.txt, which `graph.registry` reads.
"""

from google.protobuf import text_format

from shapesmith.properties.oracle import internals
from shapesmith.properties.strategies.recipes import RECIPES

if __name__ == "__main__":
    for op in sorted(RECIPES):
        print(
            text_format.MessageToString(
                internals.op_def(op), as_one_line=True, use_short_repeated_primitives=True
            )
        )
