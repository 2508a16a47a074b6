"""Limits that bound the time and memory spent on any input. Each lies far above what real models need."""

FILE_BYTES = 2**31 - 1
TEXT_BYTES = 2**29
RANK = 254  # as in TensorFlow
SIZE = 2**63 - 1  # the largest dim, and the largest number of elements
# A graph may have OUTPUTS_PER_NODE outputs for each node, plus OUTPUTS.
OUTPUTS = 65_536
OUTPUTS_PER_NODE = 16
CUSTOM_OUTPUTS = 1024  # the outputs of an op that TensorFlow does not have
CALL_DEPTH = 64
# Calls and loops visit nodes again. Inference may make VISITS_PER_NODE visits a node, plus EXTRA_VISITS.
VISITS_PER_NODE = 100
EXTRA_VISITS = 20_000
SYMBOLS_PER_PRODUCT = 8  # a longer product of unknown dims becomes a new unknown
# Constant folding tracks the elements of a tensor only if it has at most this many.
FOLDED_INTEGERS = 1024
FOLDED_FLOATS = 16
