"""Records the idioms: the graphs that front ends, such as Keras, write for one layer or function.

A *line* is an entry of the catalogue: a piece of Python that applies the layer. Each trace of a line becomes
an idiom. To add a layer, add a line to `layers`, `functions` or `version_1`.
"""

import os

# As in the oracle, TensorFlow's own kernels run.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
