"""Prints TensorFlow's definition of each op that has a recipe, one a line, as `registry` reads them."""

from google.protobuf import text_format
from tensorflow.python.framework import op_def_registry

from shapesmith.properties.strategies.recipes import RECIPES

if __name__ == "__main__":
    for op in sorted(RECIPES):
        print(
            text_format.MessageToString(
                op_def_registry.get(op), as_one_line=True, use_short_repeated_primitives=True
            )
        )
