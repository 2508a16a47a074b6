"""The defects that any op can have."""

from shapesmith.properties.graph import graphdef
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect


@defect("extra-input")
def extra_input(site: Site) -> None:
    operands = site.operands
    extra = operands[-1] if operands else site.b.placeholder([1], "float32")
    site.node.input.insert(len(operands), extra.name.removesuffix(":0"))


@defect("missing-input")
def missing_input(site: Site) -> None:
    require(site.operands)
    del site.node.input[len(site.operands) - 1]


@defect("input-dtype")
def input_dtype(site: Site) -> None:
    position = site.b.below(len(site.operands))
    old = site.operands[position]
    other = site.b.filled(old.shape, "int32" if old.dtype == "float32" else "float32")
    site.node.input[position] = other.name.removesuffix(":0")


@defect("disallowed-dtype")
def disallowed_dtype(site: Site) -> None:
    signature, operands = site.signature, site.operands
    name = site.b.pick([name for name in signature.allowed if signature.kinds[name] == "type"])
    dtype = site.b.pick([d for d in ("float32", "int32", "bool") if d not in signature.allowed[name]])
    site.set_attr(name, dtype)
    for position, arg in enumerate(signature.args(len(operands))):
        if arg.type_attr == name:
            site.node.input[position] = site.b.filled(operands[position].shape, dtype).name.removesuffix(":0")


@defect("missing-attr")
def missing_attr(site: Site) -> None:
    """Delete an attribute that has no default.

    An attribute that follows from the operands is never chosen, because an execution would fill it in.
    """
    signature = site.signature
    implied = {name for a in signature.inputs for name in (a.type_attr, a.number_attr, a.type_list_attr)}
    del site.node.attr[site.b.pick(sorted(set(site.node.attr) - implied - set(signature.defaults)))]


@defect("attr-type")
def attr_type(site: Site) -> None:
    name = site.b.pick([name for name, kind in site.signature.kinds.items() if kind in ("int", "list(int)")])
    graphdef.write_attr(site.node.attr[name], "string", "1")


@defect("attr-spelling")
def attr_spelling(site: Site) -> None:
    signature = site.signature
    name = site.b.pick([name for name in signature.allowed if signature.kinds[name] == "string"])
    site.set_attr(name, site.attr(name).swapcase())


@defect("dangling-input")
def dangling_input(site: Site) -> None:
    site.node.input[site.b.below(len(site.operands))] = "missing"


@defect("bad-port")
def bad_port(site: Site) -> None:
    position = site.b.below(len(site.operands))
    site.node.input[position] = f"{graphdef.producer(site.node.input[position])}:9"


@defect("cycle")
def cycle(site: Site) -> None:
    site.node.input[site.b.below(len(site.operands))] = site.node.name


@defect("duplicate-name")
def duplicate_name(site: Site) -> None:
    site.b.nodes.append(site.node)


@defect("reference-dtype")
def reference_dtype(site: Site) -> None:
    """Set a type attribute to a dtype such as DT_FLOAT_REF, which only a variable's output may have."""
    names = [name for name, kind in site.signature.kinds.items() if kind == "type" and name in site.node.attr]
    site.node.attr[site.b.pick(names)].type += 100


@defect("control-input-first")
def control_input_first(site: Site) -> None:
    require(site.operands)
    site.node.input.insert(0, f"^{graphdef.producer(site.node.input[0])}")


@defect("dangling-control-input")
def dangling_control_input(site: Site) -> None:
    site.node.input.append("^missing")


@defect("dangling-colocation")
def dangling_colocation(site: Site) -> None:
    site.node.attr["_class"].list.s.append(b"loc:@missing")


@defect("malformed-name")
def malformed_name(site: Site) -> None:
    position = site.b.below(len(site.operands))
    old = site.operands[position]
    require(old.known and old.dtype in graphdef.VALUE_FIELDS)
    node = graphdef.const(site.b.pick(["_c", "-c", "c>"]), old.dtype, old.shape, old.values or ())
    site.b.nodes.append(node)
    site.node.input[position] = node.name


@defect("too-new")
def too_new(site: Site) -> None:
    """Give the graph a version in which the node's op is removed, or else demand a future TensorFlow."""
    removed_in = site.signature.op_def.deprecation.version
    site.b.versions = {"producer": removed_in} if removed_in else {"min_consumer": 99999}


# These defects are in the graph's wiring, whichever op they are applied to.
WIRING = (
    *(dangling_input, bad_port, cycle, duplicate_name, reference_dtype),
    *(control_input_first, dangling_control_input, dangling_colocation, malformed_name, too_new),
)
MALFORMED = (
    *(extra_input, missing_input, input_dtype, disallowed_dtype, missing_attr, attr_type, attr_spelling),
    *WIRING,
)
