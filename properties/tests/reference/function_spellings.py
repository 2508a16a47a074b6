"""Graphs on either side of each check in TensorFlow's instantiation of functions.

TensorFlow decides which of them are valid. Each has the input `x` and the output `y`.
"""

from tensorboard.compat.proto import types_pb2 as dt

from shapesmith.properties.tests.reference.spellings import (
    FLOAT_REF,
    of_x,
)
from shapesmith.reference.tests.graphs import (
    BOOL,
    FLOAT,
    INT,
    attr_map,
    func,
    node,
    shape_proto,
    stored,
    types,
)


def arg(name, **fields):
    return {"name": name, **(fields or FLOAT)}


def defined(*body, ret="n:activations:0", name="f", inputs=None, outputs=None, attrs=(), **fields):
    """Return a FunctionDef from `a` to `r`, as a dict. Its body is a Relu by default."""
    signature = {
        "name": name,
        "input_arg": inputs or [arg("a")],
        "output_arg": outputs or [arg("r")],
        "attr": attrs,
    }
    returns = ret if isinstance(ret, dict) else {"r": ret}
    return {"signature": signature, "node_def": body or [RELU], "ret": returns, **fields}


def called(*functions, operands=("x",), Tin=(FLOAT,), Tout=(FLOAT,), **attrs):
    """Return a graph whose `y` calls the function `f` through a PartitionedCall."""
    callee = {"func": {"name": "f", "attr": node("", "", **attrs).attr}}
    y = node("y", "PartitionedCall", *operands, f=callee, Tin=types(*Tin), Tout=types(*Tout))
    return of_x(y, functions=functions)


def by_name(*functions, operands=("x",), **attrs):
    """Return a graph whose `y` calls the function `f` by having `f` as its op."""
    return of_x(node("y", "f", *operands, **attrs), functions=functions)


def with_gradients(*pairs):
    graph_def = called(defined(), defined(name="g"), defined(name="h"))
    for name, gradient in pairs:
        graph_def.library.gradient.add(function_name=name, gradient_func=gradient)
    return graph_def


def from_call(name):
    """Return the AttrValue `$name`, which takes its value from the call."""
    return {"placeholder": name}


RELU = node("n", "Relu", "a")
ROWS = node("u", "Unpack", "a", num=2)
PACKED = defined(node("n", "Pack", "a", N=1, axis=from_call("k")), ret="n:output:0")
AXIS = {"name": "k", "type": "int"}
TWO = {"inputs": [arg("a", type=dt.DT_FLOAT, number_attr="N")], "attrs": [{"name": "N", "type": "int"}]}
FIVE = {"tensor": {"dtype": dt.DT_FLOAT, "tensor_shape": shape_proto([5])}}
FROM_ATTR = defined(
    node("n", "Const", dtype=FLOAT, value=from_call("v")),
    ret="n:output",
    attrs=[{"name": "v", "type": "tensor"}],
)
GENERIC = defined(
    node("n", "Relu", "a", T=from_call("T")),
    inputs=[arg("a", type_attr="T")],
    outputs=[arg("r", type_attr="T")],
    attrs=[{"name": "T", "type": "type"}],
)


def with_attrs(function, *attrs):
    return function | {"signature": function["signature"] | {"attr": attrs}}


FUNCTIONS = {
    "a call": called(defined()),
    "a call of no function": called(),
    "a function defined twice alike": called(defined(), defined()),
    "a function defined twice differently": called(defined(), defined(ret="a")),
    "a function with the name of an op": called(defined(), defined(name="Neg")),
    "a broken function that nothing calls": called(defined(), defined(name="g", ret="z")),
    "a function with an odd name": called(defined(), defined(name="a b")),
    "a function without a name": called(defined(), defined(name="")),
    "a gradient": with_gradients(("f", "g")),
    "a gradient named twice": with_gradients(("f", "g"), ("f", "g")),
    "two gradients": with_gradients(("f", "g"), ("f", "h")),
    "a gradient that is no function": with_gradients(("f", "z")),
    "a gradient of no function": with_gradients(("z", "g")),
    "a gradient that is its own function": with_gradients(("f", "f")),
    **{
        f"the result {ret!r}": called(defined(ret=ret))
        for ret in (
            *("n:activations", "n", "n:0", "n:activations:1", "n:activations:00", "n:output:0"),
            *("a", "a:0", "a:1", "a:00", "z", "", "^n"),
        )
    },
    "no result for an output": called(defined(ret={})),
    "a result for no output": called(defined(ret={"r": "a", "s": "z"})),
    "a result of another dtype": by_name(defined(outputs=[arg("r", **INT)])),
    "a list as the one result": called(defined(ROWS, ret="u:output")),
    "a list as a list of results": by_name(
        defined(
            ROWS, ret="u:output", outputs=[arg("r", type=dt.DT_FLOAT, number_attr="N")], attrs=TWO["attrs"]
        ),
        N=2,
    ),
    "two outputs of one name": by_name(defined(outputs=[arg("r"), arg("r")])),
    **{
        f"in a function, the inputs {names}": called(
            defined(node("m", "Neg", "a"), node("e", "NoOp"), node("n", "Relu", *names))
        )
        for names in (
            *(
                ["m:y"],
                ["m:y:0"],
                ["m"],
                ["m:0"],
                ["m:y:1"],
                ["m:z:0"],
                ["a:0"],
                ["x"],
                ["e"],
                ["n:activations"],
            ),
            *(
                [],
                ["a", "a"],
                ["^m", "a"],
                ["a", "^m"],
                ["a", "^e"],
                ["a", "^a"],
                ["a", "^m:y"],
                ["a", "^m:y:0"],
            ),
            *(["a", "^m:0"], ["a", "^z"], ["a", "^n"]),
        )
    },
    **{
        f"{count} terms from {names}": called(defined(ROWS, node("n", "AddN", *names, N=count), ret="n:sum"))
        for count, names in (
            *((2, ["u:output"]), (3, ["u:output:1", "u:output"]), (4, ["u:output"] * 2)),
            *((1, ["u:output"]), (3, ["u:output"])),
        )
    },
    "a list across two operands": called(defined(ROWS, node("n", "AddV2", "u:output"), ret="n:z")),
    **{
        f"a list of parameters as {names}": by_name(
            defined(node("n", "Pack", *names, N=from_call("N")), ret="n:output", **TWO),
            operands=["x", "x"],
            N=2,
        )
        for names in (["a"], ["a:1", "a:0"], ["a:0", "a:2"])
    },
    "parameters of listed dtypes": by_name(
        defined(
            node("n", "IdentityN", "a", T=from_call("L")),
            ret="n:output:1",
            inputs=[arg("a", type_list_attr="L")],
            attrs=[{"name": "L", "type": "list(type)"}],
        ),
        operands=["x", "x"],
        L=types(FLOAT, FLOAT),
    ),
    "in a function, an input of another dtype": called(defined(node("n", "Relu", "a", T=INT))),
    "in a function, nodes out of order": called(defined(node("n", "Relu", "m:y:0"), node("m", "Neg", "a"))),
    "in a function, two nodes of one name": called(defined(RELU, RELU)),
    "in a function, two ops of one name": called(defined(RELU, node("n", "Neg", "a"))),
    "a node with the name of a parameter": called(defined(node("a", "Relu", "a"), ret="a:activations:0")),
    "a node with the name of an output": called(defined(node("r", "Relu", "a"), ret="r:activations:0")),
    "two parameters of one name": by_name(defined(inputs=[arg("a"), arg("a")]), operands=["x", "x"]),
    **{
        f"in a function, the name {name!r}": called(
            defined(node(name, "Relu", "a"), ret=f"{name}:activations")
        )
        for name in ("_n", "_", "_n>m", "_n>", "n>_m", "a b", "-n", "")
    },
    "in a function, an absent default": called(defined(node("n", "Pack", "a", N=1), ret="n:output")),
    "in a function, an absent attribute": called(defined(node("n", "Cast", "a", SrcT=FLOAT), ret="n:y")),
    "in a function, a removed op": called(defined(node("n", "BatchMatrixDiag", "a"), ret="a")),
    "in a function, a used removed op": called(
        defined(node("n", "BatchMatrixDiagPart", "a"), node("m", "Neg", "n:diagonal"), ret="m:y")
    ),
    "in a function, colocated with no node": called(
        defined(node("n", "Relu", "a", _class={"list": {"s": [b"loc:@z"]}}))
    ),
    "a control result": called(defined(control_ret={"done": "n"})),
    "a control result that is no node": called(defined(control_ret={"done": "z"})),
    "an attribute from the call": called(with_attrs(PACKED, AXIS), k=1),
    "an attribute from a call by name": by_name(with_attrs(PACKED, AXIS), k=1),
    "an attribute that the call lacks": called(with_attrs(PACKED, AXIS)),
    "an attribute that a call by name lacks": by_name(with_attrs(PACKED, AXIS)),
    "an attribute of another type from the call": called(with_attrs(PACKED, AXIS), k="1"),
    "an attribute from its default": called(with_attrs(PACKED, AXIS | {"default_value": {"i": 2}})),
    "an attribute from its default, by name": by_name(with_attrs(PACKED, AXIS | {"default_value": {"i": 2}})),
    "an attribute below its minimum": called(
        with_attrs(PACKED, AXIS | {"has_minimum": True, "minimum": 2}), k=1
    ),
    "an attribute below its minimum, by name": by_name(
        with_attrs(PACKED, AXIS | {"has_minimum": True, "minimum": 2}), k=1
    ),
    "an undeclared attribute from the call": called(PACKED, k=1),
    "an undeclared attribute from a call by name": by_name(PACKED, k=1),
    "an attribute from nowhere": called(PACKED),
    "an unread attribute from nowhere": called(defined(node("n", "Relu", "a", _note=from_call("k")))),
    "a Const from the call": called(FROM_ATTR, v=FIVE),
    "a Const from a call by name": by_name(FROM_ATTR, v=FIVE),
    "a Const from a default": by_name(
        with_attrs(FROM_ATTR, {"name": "v", "type": "tensor", "default_value": FIVE})
    ),
    "a Const that the call lacks": by_name(FROM_ATTR),
    "a dtype from the call": called(GENERIC),
    "a dtype from its default": of_x(
        node("y", "PartitionedCall", "x", f=func("f"), Tin=types(FLOAT), Tout=types(FLOAT)),
        functions=[with_attrs(GENERIC, {"name": "T", "type": "type", "default_value": FLOAT})],
    ),
    "an attribute handed on": by_name(
        defined(node("n", "g", "a", k=from_call("k")), ret="n:r", attrs=[AXIS]),
        defined(*PACKED["node_def"], ret="n:output", name="g", attrs=[AXIS]),
        k=2,
    ),
    "a function from the call": by_name(
        defined(
            node("n", "PartitionedCall", "a", f=from_call("what"), Tin=types(FLOAT), Tout=types(FLOAT)),
            ret="n:output",
            attrs=[{"name": "what", "type": "func"}],
        ),
        defined(name="g"),
        what=func("g"),
    ),
    "an op called as a function": of_x(
        node(
            "y",
            "PartitionedCall",
            "x",
            f={"func": {"name": "Relu", "attr": attr_map({"T": FLOAT})}},
            Tin=types(FLOAT),
            Tout=types(FLOAT),
        )
    ),
    "too many arguments": called(defined(), operands=["x", "x"], Tin=[FLOAT, FLOAT]),
    "too few arguments": called(defined(), operands=[], Tin=[]),
    "too many results": called(defined(), Tout=[FLOAT, FLOAT]),
    "too few results": called(defined(outputs=[arg("r"), arg("s")], ret={"r": "a", "s": "a"})),
    "an argument of another dtype": called(
        defined(node("n", "Cast", "a", SrcT=INT, DstT=FLOAT), ret="n:y", inputs=[arg("a", **INT)])
    ),
    "a call that expects another dtype": called(defined(), Tout=[INT]),
    **{
        f"branches with {count} output_shapes": of_x(
            stored("c", BOOL, []),
            node(
                "y",
                "If",
                "c",
                "x",
                then_branch=func("f"),
                else_branch=func("f"),
                Tcond=BOOL,
                Tin=types(FLOAT),
                Tout=types(FLOAT),
                output_shapes={"list": {"shape": [shape_proto([2, 3])] * count}},
            ),
            functions=[defined()],
        )
        for count in (0, 1, 2)
    },
    "a parameter without a dtype": called(defined(inputs=[{"name": "a"}])),
    "a parameter of a reference dtype": called(defined(inputs=[arg("a", **FLOAT_REF)])),
}
