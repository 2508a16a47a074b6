"""Graphs on either side of each check in TensorFlow's graph import and function instantiation.

TensorFlow decides which of them are valid. Each has the input `x` and the output `y`.
"""

from tensorboard.compat.proto import types_pb2 as dt

from shapesmith.reference.tests.graphs import (
    BOOL,
    FLOAT,
    INT,
    attr_map,
    const,
    func,
    graph,
    node,
    placeholder,
    shape_proto,
    stored,
    types,
)

X = placeholder("x", [2, 3])
Y = node("y", "Relu", "x")
FLOAT_REF = {"type": dt.DT_FLOAT_REF}


def of_x(*nodes, **options):
    return graph(X, *nodes, **options)


def versioned(*nodes, **versions):
    graph_def = of_x(*nodes or [Y])
    graph_def.versions.CopyFrom(type(graph_def.versions)(**versions))
    return graph_def


def named(name):
    return of_x(Y, node(name, "Neg", "x"))


def on(device):
    other = node("other", "Neg", "x")
    other.device = device
    return of_x(Y, other)


def colocated(*groups):
    return of_x(node("y", "Relu", "x", _class={"list": {"s": [group.encode() for group in groups]}}))


def sized_by(dtype, **fields):
    """Return a graph whose `y` has the dims that a Const of two elements holds."""
    source = {"type": dtype}
    cast = node("dims", "Cast", "c", SrcT=source, DstT=INT)
    return of_x(stored("c", source, [2], **fields), cast, node("y", "Fill", "dims", "zero"), ZERO)


def mistyped_const():
    y = stored("y", INT, [2])
    y.attr["dtype"].type = dt.DT_FLOAT
    return of_x(y)


ZERO = stored("zero", FLOAT, [])
VARIABLE = node("v", "VariableV2", dtype=FLOAT, shape={"shape": shape_proto([2, 3])})

GRAPHS = {
    "no versions": versioned(),
    "a negative producer": versioned(producer=-1),
    "a producer from the future": versioned(producer=99999),
    "an old min_consumer": versioned(producer=1800, min_consumer=12),
    "a min_consumer from the future": versioned(producer=1800, min_consumer=99999),
    "other bad consumers": versioned(producer=1800, bad_consumers=[3, 99999]),
    "every consumer bad": versioned(producer=1800, bad_consumers=range(5000)),
    **{
        f"a removed op at producer {producer}": versioned(
            Y, node("old", "BatchMatrixDiag", "x"), producer=producer
        )
        for producer in (13, 14)
    },
    **{
        f"the name {name!r}": named(name)
        for name in (
            "",
            "x",
            "0",
            ".a",
            "_a",
            "-a",
            "/a",
            "a/",
            "a//b",
            "a-b",
            "a b",
            "a:0",
            "^a",
            "é",
            "a\n",
        )
    },
    **{f"the name {name!r}": named(name) for name in ("a>b", "a>", "a>_b", "a>>b", ">a", "X", "a\\b")},
    "no op": of_x(Y, node("other", "")),
    **{
        f"the input {name!r}": of_x(node("y", "Relu", name))
        for name in ("x:0", "x:00", "x:1", "x:", "x:-1", "x:+0", "x:output:0", " x", "", ":0", "z", "y")
    },
    "a port of many zeros": of_x(node("y", "Relu", "x:" + "0" * 12)),
    **{
        f"the inputs {names}": of_x(node("y", "Relu", *names))
        for names in (
            *([], ["^x"], ["x", "x"], ["^x", "x"], ["x", "^x"], ["x", "^x", "^x"]),
            *(["x", "^x:0"], ["x", "^z"], ["x", "^y"], ["x", "^"], ["x", "^^x"]),
        )
    },
    "an input from an op without outputs": of_x(node("n", "NoOp"), node("y", "Relu", "n")),
    "an input of another dtype": of_x(node("y", "Relu", "x", T=INT)),
    "a cycle that no output needs": of_x(Y, node("a", "Neg", "b"), node("b", "Neg", "a")),
    "a cycle through a Merge alone": of_x(Y, node("m", "Merge", "x", "n", N=2), node("n", "Neg", "m")),
    "a loop that nothing enters": of_x(Y, node("m", "Merge", "n", N=1), node("n", "NextIteration", "m")),
    "a loop that only a control input enters": of_x(
        Y, node("m", "Merge", "n", "^x", N=1), node("n", "NextIteration", "m")
    ),
    "a variable where a tensor is expected": of_x(
        VARIABLE, node("a", "Assign", "v", "x"), node("y", "Neg", "a")
    ),
    "a tensor where a variable is expected": of_x(node("y", "Assign", "x", "x")),
    **{
        f"the device {device!r}": on(device)
        for device in (
            "/cpu:0",
            "/job:localhost/device:CPU:*",
            "cpu:0",
            "/CPU",
            "//",
            "/what",
            "/device:CPU",
            "/task",
            "/task:a",
            "/cpu:a",
        )
    },
    "colocated with a node": colocated("loc:@x"),
    "colocated with no node": colocated("loc:@z"),
    "in a class that is no colocation": colocated("z"),
    "an attribute that the op lacks": of_x(node("y", "Relu", "x", colour=3)),
    "an attribute that the op lacks, without a value": of_x(node("y", "Relu", "x", colour={})),
    "an absent attribute": of_x(node("y", "Cast", "x", SrcT=FLOAT)),
    **{
        f"T as {label}": of_x(node("y", "Identity", "x", T=value))
        for label, value in {
            "a reference": FLOAT_REF,
            "DT_INVALID": {"type": 0},
            "no value": {},
            "a list": types(FLOAT),
            "a number": 1,
            "a $name": {"placeholder": "T"},
        }.items()
    },
    **{
        f"an unused input of dtype {number}": of_x(Y, placeholder("p", [1], {"type": number}))
        for number in (dt.DT_FLOAT_REF, dt.DT_STRING, dt.DT_INT4, 77)
    },
    "a reference in a list of dtypes": of_x(node("y", "IdentityN", "x", T=types(FLOAT_REF))),
    "a dtype that the op does not take": of_x(
        Y, node("n", "LogicalNot", "b"), placeholder("b", [], BOOL), node("s", "Sqrt", "b", T=BOOL)
    ),
    "a list below its minimum": of_x(node("y", "ConcatV2", "x", "axis", N=1), const("axis", 0)),
    "a string that the op does not take": of_x(
        node("y", "BiasAdd", "x", "b", data_format="nhwc"), stored("b", FLOAT, [3])
    ),
    **{
        f"a list of ints as {label}": of_x(node("y", "Squeeze", "x", squeeze_dims=value))
        for label, value in {
            "no value": {},
            "an empty list": {"list": {}},
            "a number": 0,
            "floats": {"list": {"f": [0]}},
        }.items()
    },
    "an axis beyond 32 bits": of_x(node("y", "Pack", "x", N=1, axis=2**32)),
    **{
        f"an unused input of shape {label}": of_x(
            Y, node("p", "Placeholder", dtype=FLOAT, shape={"shape": shape})
        )
        for label, shape in {
            "[-2]": shape_proto([-2]),
            "unknown, with dims": {"unknown_rank": True, **shape_proto([1])},
            "[1] * 254": shape_proto([1] * 254),
            "[1] * 255": shape_proto([1] * 255),
            "[2^40, 2^40]": shape_proto([2**40] * 2),
            "with named dims": {"dim": [{"size": 2, "name": "batch"}]},
        }.items()
    },
    "a Const without a value": of_x(node("y", "Const", dtype=FLOAT)),
    "a Const whose value is a number": of_x(node("y", "Const", dtype=INT, value=3)),
    "a Const of another dtype": mistyped_const(),
    "a Const of unknown rank": of_x(stored("y", FLOAT, None)),
    "a Const with an unknown dim": of_x(stored("y", FLOAT, [None])),
    "a Const that holds references": of_x(
        node("y", "Const", dtype=FLOAT, value={"tensor": {"dtype": dt.DT_FLOAT_REF}})
    ),
    "a large Const with too little content": of_x(stored("y", FLOAT, [100], tensor_content=b"1234")),
    "a complex Const with too little content": of_x(
        stored("y", {"type": dt.DT_COMPLEX64}, [1], tensor_content=b"1234")
    ),
    "a small Const with too little content": sized_by(dt.DT_INT32, tensor_content=b"1234"),
    "an empty Const with content": of_x(stored("y", FLOAT, [0], tensor_content=b"1234")),
    "a Const with too many values": sized_by(dt.DT_INT32, int_val=[1, 2, 3]),
    "a Const with content and values": sized_by(dt.DT_INT8, int_val=[1, 2], tensor_content=b"\3\4"),
    "a Const with values in another field": sized_by(dt.DT_INT64, int_val=[1, 2]),
    "an int8 Const out of range": sized_by(dt.DT_INT8, int_val=[259, -254]),
    "a uint8 Const out of range": sized_by(dt.DT_UINT8, int_val=[259, -1]),
    "an int16 Const out of range": sized_by(dt.DT_INT16, int_val=[65539]),
    "a uint16 Const out of range": sized_by(dt.DT_UINT16, int_val=[65539, -65534]),
    "a half Const out of range": sized_by(dt.DT_HALF, half_val=[0x14000, 0x4200]),
    "a bool Const as content": sized_by(dt.DT_BOOL, tensor_content=b"\1\0"),
}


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
