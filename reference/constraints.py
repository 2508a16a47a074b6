"""The stable ids of everything for which the reference can refuse a model.

A constraint is a kind of fault, such as `shape.rank`. A requirement is one particular check. This module
lists the constraints, and the requirements of the import. A requirement of a shape rule is named after the op
and the operand, such as `Conv2D.filter.rank`.
"""

from collections.abc import Mapping

CONSTRAINTS: Mapping[str, str] = {
    "file.readable": "the file can be read",
    "file.format": "the file is a GraphDef, a MetaGraph or a SavedModel",
    "signature.syntax": "the signature is well formed",
    "signature.name-exists": "the signature names what the model has",
    "signature.fits-graph": "the signature agrees with the graph",
    "limit.file-size": "a file is no larger than protobuf allows",
    "limit.text-size": "a file in text form has at most 512 MiB",
    "limit.rank": "a tensor has at most 254 dims",
    "limit.size": "dims and element counts fit in 64 bits",
    "limit.outputs": "a graph has at most 65,536 outputs beyond 16 for each node",
    "limit.call-depth": "function calls nest at most 64 deep",
    "limit.steps": "calls and loops visit a node at most 100 times on average",
    "graph.version": "TensorFlow 2.22 may read a graph of these versions",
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

# For each requirement of the import: the constraint that it belongs to, and what it demands.
IMPORT_REQUIREMENTS: Mapping[str, tuple[str, str]] = {
    "versions.producer": ("graph.version", "`producer` is not negative"),
    "versions.min-consumer": ("graph.version", "`min_consumer` is no later than TensorFlow 2.22"),
    "versions.bad-consumers": ("graph.version", "`bad_consumers` does not name TensorFlow 2.22"),
    "node.op-not-removed": ("graph.version", "outside functions, `producer` is older than the op's removal"),
    "node.has-op": ("graph.names-unique", "a node has an op"),
    "node.name-unique": ("graph.names-unique", "no other node, and no parameter, has the node's name"),
    "node.name-well-formed": (
        "graph.names-unique",
        "a name is letters, digits and `._/-`, in parts joined by `>` that each begin with a letter, a digit "
        "or `.`; in a function it may begin with `_`",
    ),
    "node.device": ("attr.valid", "`device` is a well-formed name of a device"),
    "node.colocation": ("graph.inputs-exist", "outside functions, each `loc:@` in `_class` names a node"),
    "input.node-exists": ("graph.inputs-exist", "an input names a node"),
    "input.port-exists": ("graph.inputs-exist", "the port of an input is one of that node's outputs"),
    "input.count": ("node.input-count", "a node has as many data inputs as its op takes"),
    "input.controls-last": ("node.input-count", "control inputs follow all data inputs"),
    "input.dtype": ("node.input-dtype", "an input has the dtype that the op and its attributes ask for"),
    "input.reference": ("node.input-dtype", "an input that is assigned to is a variable"),
    "graph.no-cycle": ("graph.acyclic", "every cycle passes from a NextIteration to a Merge"),
    "graph.loop-entered": ("graph.acyclic", "the Merge of a loop has a data input from outside it"),
    "attribute.present": ("attr.present", "an attribute without a default is given"),
    "attribute.type": ("attr.valid", "an attribute has its declared type; no value counts as an empty list"),
    "attribute.allowed": ("attr.valid", "an attribute is one of the values that the op lists"),
    "attribute.minimum": ("attr.valid", "a number, or the length of a list, reaches the op's minimum"),
    "attribute.dtype": ("attr.valid", "a dtype is known, and neither DT_INVALID nor a reference"),
    "attribute.shape": ("attr.valid", "a shape has no size below -1, and no dims beside an unknown rank"),
    "const.dtype": ("attr.valid", "the value of a Const is a tensor of its `dtype`"),
    "const.shape": ("size.in-range", "the value of a Const has no negative dim"),
    "const.content": (
        "attr.valid",
        "the `tensor_content` of a Const that is folded has the size of its shape",
    ),
    "library.name-unique": ("graph.names-unique", "functions of one name are alike"),
    "library.name-is-no-op": ("graph.names-unique", "no function has the name of an op"),
    "library.gradient-exists": ("graph.inputs-exist", "an entry of `gradient` names two functions"),
    "library.gradient-unique": ("graph.names-unique", "a function has at most one gradient"),
    "call.function-exists": ("graph.inputs-exist", "a called function is in the library"),
    "call.attribute-present": ("attr.present", "a call gives each attribute that has no default"),
    "call.argument-count": ("node.input-count", "a call has one argument for each parameter"),
    "call.result-count": ("node.input-count", "a function has the results that its caller expects"),
    "call.output-shapes": ("attr.valid", "`output_shapes` is empty, or has one shape for each output"),
    "function.arguments-unique": ("graph.names-unique", "no two parameters, or outputs, share a name"),
    "function.attribute-bound": ("attr.valid", "each `$name` has a value from the call, or a default"),
    "function.output-exists": (
        "graph.inputs-exist",
        "a tensor is written `parameter` or `node:output`, which may be lists, or either with `:index`",
    ),
    "function.list-fits-operand": ("node.input-count", "a list of tensors lies within one operand"),
    "function.result-given": ("graph.inputs-exist", "`ret` has an entry for each output"),
    "function.result-dtype": ("node.input-dtype", "a result has the dtypes of its output"),
}
