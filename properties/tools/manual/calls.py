"""Parses the manual's notation for a graph, such as `Reshape(x[2, 6], [3, -1])`, and builds its case."""

from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS, GraphDef, NodeDef
from shapesmith.properties.graph.tensor import PartialShape, Shape, Value
from shapesmith.reference.importing.operations import dtypes_of
from shapesmith.reference.importing.registry import Argument, Attribute, OpSpec, lookup
from shapesmith.reference.importing.validation import CONSUMER
from shapesmith.reference.ops import RULES

_PREFERRED = ("float32", "int32", "quint8", "complex64", "bool")


@dataclass(frozen=True)
class Input:
    """A Placeholder that declares `shape`, written `x[2, 3]`.

    It is fed the shape `fed`, or else 2 for each unknown dim. `values` are the elements to feed, if they
    matter.
    """

    shape: PartialShape = None
    fed: Shape | None = None
    values: tuple[Any, ...] | None = None

    def __getitem__(self, dims: Any) -> "Input":
        if dims is ...:
            return Input(None)
        return Input(dims if isinstance(dims, tuple) else (dims,))

    def __repr__(self) -> str:
        return "x[...]" if self.shape is None else f"x[{', '.join(map(str, self.shape)) or '()'}]"


def fed_shape(declared: PartialShape) -> Shape:
    """Return the shape that a Placeholder is fed by default: 2 for an unknown dim, a scalar for no rank."""
    return tuple(2 if size is None else size for size in declared or ())


@dataclass(frozen=True)
class Call:
    """An op with its operands and attributes.

    An operand is an Input, a nested Call, a function's parameter, or a number or nested lists for a Const.
    """

    op: str
    operands: tuple[Any, ...]
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def spec(self) -> OpSpec:
        spec = lookup(self.op)
        assert spec
        return spec

    @property
    def arguments(self) -> list[Argument]:
        """The op's input argument that each operand belongs to.

        List arguments get equal shares of the operands that the other arguments leave.
        """
        kinds = {name: attribute.kind for name, attribute in self.spec.attributes.items()}
        inputs = [a for a in self.spec.inputs if a.name != "host_args"]  # Only a GPU takes any.
        lists = [a for a in inputs if a.repeats or kinds.get(a.dtype) == "list(type)"]
        length = (len(self.operands) - len(inputs) + len(lists)) // max(len(lists), 1)
        return [a for a in inputs for _ in range(length if a in lists else 1)]

    def __repr__(self) -> str:
        attrs = (f"{name}={notation(value)}" for name, value in self.attrs.items())
        return f"{self.op}({', '.join([*map(notation, self.operands), *attrs])})"


def notation(value: Any) -> str:
    """Return an operand or an attribute's value as the manual writes it."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(notation, value))}]"
    return f"lambda a: {notation(value(_Parameter()))}" if callable(value) else repr(value)


class _Parameter:
    """The parameter `a` of a `lambda` in the notation."""

    def __repr__(self) -> str:
        return "a"


@cache
def parse(text: str) -> Call:
    """Return the Call for a `text` such as `Relu(x[2])`. It is evaluated, so pass only our own examples."""

    def call(op: str, /, *operands: Any, **attrs: Any) -> Call:
        return Call(op, operands, attrs)

    result: Call = eval(text, {"x": Input(), **{op: partial(call, op) for op in RULES if op in text}})
    return result


def example_of(op: str) -> Call:
    """Return the example call that the op's shape rule was registered with."""
    return parse(f"{op}({RULES[op].example})")


def case_of(call: Call) -> Case:
    """Return a case for one op with its arguments, as an example in docs/ops.md writes them.

    The op becomes the node `y`, and the outputs of that node are those of the case.
    """
    graph_def = GraphDef(versions={"producer": (call.spec.removed_in or CONSUMER + 1) - 1})
    feeds: dict[str, Value] = {}
    dtypes = _Writer(graph_def.node, graph_def.library, feeds).call(call, "y")
    return Case(graph_def, feeds, tuple(f"y:{port}" for port in range(len(dtypes))))


@dataclass
class _Writer:
    """Appends the NodeDefs of calls to `nodes`, which belong to a graph or to a function."""

    nodes: Any
    library: Any
    feeds: dict[str, Value] | None  # None in a function

    def call(self, call: Call, name: str) -> tuple[str, ...]:
        """Add a node `name` for `call`, and nodes for its operands. Return the dtypes of its outputs."""
        attributes, attrs = call.spec.attributes, dict(call.attrs)
        node = NodeDef(name=name, op=call.op)
        for position, (argument, operand) in enumerate(zip(call.arguments, call.operands, strict=True)):
            attribute = attributes.get(argument.dtype)
            is_list = attribute and attribute.kind == "list(type)"
            wanted: str | None = argument.dtype
            if attribute:
                wanted = None if is_list else attrs.get(argument.dtype)
            tensor, dtype = self._operand(operand, f"{name}_{position}", wanted or _dtype(attribute, operand))
            node.input.append(tensor)
            if attribute:
                attrs[argument.dtype] = (*attrs.get(argument.dtype, ()), dtype) if is_list else dtype
            if argument.repeats:
                attrs[argument.repeats] = call.arguments.count(argument)
        for key, attribute in attributes.items():
            if attribute.required and attribute.kind in ("type", "list(type)"):
                attrs.setdefault(key, _dtype(attribute) if attribute.kind == "type" else ("float32",))
            if attribute.kind == "tensor":
                node.attr[key].CopyFrom(_const(name, "float32", attrs[key]).attr["value"])
            elif key in attrs:
                value = (
                    self._functions(attrs[key], f"{name}_{key}") if "func" in attribute.kind else attrs[key]
                )
                graphdef.write_attr(node.attr[key], attribute.kind, value)
        self.nodes.append(node)
        settings = {key: attribute.default for key, attribute in attributes.items()} | attrs
        return tuple(dtype for output in call.spec.outputs for dtype in dtypes_of(output, settings))

    def _operand(self, operand: Any, name: str, dtype: str) -> tuple[str, str]:
        """Add the nodes of an operand, and return its tensor's name and dtype.

        A Placeholder or a Const is given the `dtype` that is passed in.
        """
        output = "output"
        if isinstance(operand, _Parameter):
            return "a", "float32"
        if isinstance(operand, Call):
            if operand.op == "Pack" and not isinstance(operand.operands[0], Call):
                operand = Call("Pack", operand.operands, {"T": dtype})
            dtype, output = self.call(operand, name)[0], operand.spec.outputs[0].name
        elif isinstance(operand, Input):
            assert self.feeds is not None
            self.nodes.append(graphdef.placeholder(name, dtype, operand.shape))
            sizes = fed_shape(operand.shape) if operand.fed is None else operand.fed
            self.feeds[name] = Value(sizes, operand.values)
        else:
            self.nodes.append(_const(name, dtype, operand))
        is_in_function = self.feeds is None
        return (f"{name}:{output}:0" if is_in_function else name), dtype

    def _functions(self, body: Any, name: str) -> Any:
        """Add a function of one float32 to the library for the lambda `body`, and return the function's name.

        A list of lambdas gives a list of names.
        """
        if isinstance(body, list):
            return [self._functions(each, f"{name}_{at}") for at, each in enumerate(body)]
        function = self.library.function.add()
        result, dtype = _Writer(function.node_def, self.library, None)._operand(body(_Parameter()), "n", "")
        function.signature.name, function.ret["r"] = name, result
        function.signature.input_arg.add(name="a", type=DTYPE_NUMBERS["float32"])
        function.signature.output_arg.add(name="r", type=DTYPE_NUMBERS[dtype])
        return name


def _dtype(attribute: Attribute | None, operand: Any = None) -> str:
    """Choose a dtype for a type attribute: bool for a bool operand, else the default or an allowed one."""
    if isinstance(operand, bool):
        return "bool"
    if attribute is None:
        return "float32"
    if isinstance(attribute.default, str):
        return attribute.default
    return next(d for d in (*_PREFERRED, *attribute.allowed) if d in (attribute.allowed or _PREFERRED))


def _const(name: str, dtype: str, values: Any) -> NodeDef:
    array = np.array(values, dtype)
    return graphdef.const(name, dtype, array.shape, array.ravel().tolist())
