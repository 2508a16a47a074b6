"""Records what the front ends write. To add a layer, add a line to `layers`, `functions` or `version_1`."""

import os

# As in the oracle, TensorFlow's own kernels run.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
