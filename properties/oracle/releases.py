"""The release of TensorFlow that the recordings came from, and how the installed release's ops differ.

The strategies and the reference know ops by their recorded signatures. A graph that only one of the two
releases can express says nothing about an importer.
"""

from collections.abc import Callable, Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.graphdef import AttrValue, GraphDef

# Everything in `fixtures/`, and the reference's `registry.tsv`, is recorded from this release.
RECORDED = "2.22"
OF_ONE_RELEASE = "only one of its releases takes"

# A function that returns the installed OpDef of an op, or None.
OpDefs = Callable[[str], Any]


def is_recorded(tensorflow_version: str) -> bool:
    return tensorflow_version.startswith(f"{RECORDED}.")


def require_recorded() -> None:
    """Exit with a message unless the installed TensorFlow is the release that the fixtures came from.

    Every tool that records calls this, because recordings of several releases would contradict each other.
    """
    if not is_recorded(installed := version("tensorflow")):
        raise SystemExit(
            f"The recordings are of TensorFlow {RECORDED}, and {installed} is installed. "
            f"To move to it, change RECORDED in {__name__}, and record everything anew."
        )


def changed_signatures(graph_def: GraphDef, op_defs: OpDefs) -> Iterator[str]:
    """Describe each op or attribute value in the graph on which two releases of TensorFlow differ.

    The releases are the one that the fixtures came from and the installed one. `op_defs` returns an op's
    installed OpDef, or None. An example of what is yielded is "Relu with T=int8".
    """
    for node in graphdef.all_nodes(graph_def):
        changes = _changed_attrs(node.op, op_defs)
        if changes is None:
            yield f"the op {node.op}"
            continue
        for name, (recorded, installed) in changes.items():
            if name in node.attr and _matters(node.attr[name], recorded, installed):
                yield f"{node.op} with {name}={graphdef.attr(node, name)}"


@cache
def _changed_attrs(op: str, op_defs: OpDefs) -> dict[str, tuple[Any, Any]] | None:
    """Return the recorded and the installed AttrDef of each attribute of the op that differs between them.

    The result is None if the installed release lacks the op.
    """
    if (signature := registry.signature(op)) is None:
        return {}
    if (op_def := op_defs(op)) is None:
        return None
    recorded, installed = ({attr.name: attr for attr in one.attr} for one in (signature.op_def, op_def))
    return {
        name: (recorded.get(name), installed.get(name))
        for name in recorded | installed
        if _bytes(recorded.get(name)) != _bytes(installed.get(name))
    }


def _matters(value: AttrValue, recorded: Any, installed: Any) -> bool:
    """True if the two AttrDefs, either of which may be None, treat this value differently."""
    if recorded is None or installed is None:
        # TensorFlow ignores an attribute that it lacks, and an op then acts as it does by default.
        return _bytes(value) != _bytes((recorded or installed).default_value)
    return _allows(recorded, value) != _allows(installed, value)


def _allows(attr_def: Any, value: AttrValue) -> bool:
    allowed = attr_def.allowed_values.list
    if allowed.type:
        return set(value.list.type or [value.type]) <= set(allowed.type)
    return not allowed.s or set(value.list.s or [value.s]) <= set(allowed.s)


def _bytes(message: Any) -> bytes | None:
    """Serialize a message for comparison. TensorFlow's and tensorboard's classes never compare equal."""
    return None if message is None else bytes(message.SerializeToString(deterministic=True))
