"""Graphs on either side of each check in TensorFlow's import of a graph.

TensorFlow decides which of them are valid. Each has the input `x` and the output `y`.
"""

from tensorboard.compat.proto import types_pb2 as dt

from shapesmith.reference.tests.graphs import (
    BOOL,
    FLOAT,
    INT,
    const,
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
