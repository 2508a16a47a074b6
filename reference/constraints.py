"""Everything that the reference can refuse, by a stable id."""

from collections.abc import Mapping

CONSTRAINTS: Mapping[str, str] = {
    "file.readable": "the file can be read",
    "file.format": "the file is a GraphDef, a MetaGraph or a SavedModel",
    "signature.syntax": "the signature is well formed",
    "signature.name-exists": "the signature names what the model has",
    "signature.fits-graph": "the signature agrees with the graph",
    "limit.file-size": "a file is no larger than protobuf allows",
    "limit.rank": "a tensor has at most 254 dims",
    "limit.size": "dims and element counts fit in 64 bits",
    "limit.outputs": "a graph has at most 65,536 outputs beyond 16 for each node",
    "limit.call-depth": "function calls nest at most 64 deep",
    "limit.steps": "calls and loops visit a node at most 100 times on average",
    "graph.names-unique": "every node has an op and a well-formed name of its own",
    "graph.inputs-exist": "every input and every called function exists",
    "graph.acyclic": "every cycle passes from a NextIteration to a Merge",
    "node.input-count": "a node has as many data inputs as its op takes, before any control input",
    "node.input-dtype": "every input has the dtype that the op expects",
    "attr.present": "an attribute without a default is given",
    "attr.valid": "an attribute has a type and a value that the op allows",
    "shape.rank": "an operand has a rank that the op takes",
    "shape.dims-equal": "dims that must be equal are equal",
    "size.in-range": "a size, count or step is in the range that the op takes",
    "size.divisible": "a size divides evenly",
    "axis.in-range": "an axis lies within the rank, and is named once",
    "index.in-range": "an index or a slice lies within its dim",
    "broadcast.compatible": "aligned from the right, two dims are equal or one of them is 1",
    "concat.other-dims-equal": "the operands agree on every dim but the axis",
    "reshape.element-count": "the target holds as many elements as the input",
    "window.fits": "the dilated window fits into the padded input",
}
