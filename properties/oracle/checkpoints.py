"""Reads a model's variables from a checkpoint. The saver is read for their keys, and is never executed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

import tensorflow as tf

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.oracle.static import Refused


def read(prefix: Path, nodes: Sequence[NodeDef], variables: Sequence[str]) -> dict[str, Any]:
    """Return the values of those `variables` that the checkpoint holds, by name.

    `prefix` is the checkpoint's path without its extensions, such as `variables/variables`. `nodes` must
    include the nodes of the model's Saver, which give each variable's key. Raises Refused if the checkpoint
    cannot be read.
    """
    keys, arrays = dict(_restored_variables(nodes)), {}
    keys = {original: keys[copy] for original, copy in _variable_copies(nodes) if copy in keys} | keys
    try:
        with chdir(prefix.parent):  # TensorFlow would take the folder's name for a pattern or an address.
            reader = tf.train.load_checkpoint(f"./{prefix.name}")
            for name in variables:
                key, part = keys.get(name, (name, ""))
                if reader.has_tensor(key):
                    arrays[name] = reader.get_tensor(key)[_slices(part)] if part else reader.get_tensor(key)
    except (OSError, ValueError, IndexError, RuntimeError, tf.errors.OpError) as error:
        raise Refused(f"the checkpoint {prefix} cannot be read: {error}") from None
    return arrays


def _restored_variables(nodes: Sequence[NodeDef]) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield (variable name, (checkpoint key, slice spec)) for each variable that a Saver restores.

    The slice spec is "" unless the variable holds only a part of the stored tensor.
    """
    by_name = {node.name: node for node in nodes}
    for node in nodes:
        if node.op not in ("Assign", "AssignVariableOp") or len(inputs := graphdef.data_inputs(node)) != 2:
            continue
        variable, value = inputs
        if (source := by_name.get(producer(value))) and source.op == "Identity" and source.input:
            source = by_name.get(producer(value := graphdef.tensor_name(source.input[0])))
        if source and source.op in ("RestoreV2", "RestoreSlice"):
            lists = [
                by_name.get(producer(name), NodeDef()).attr["value"].tensor for name in source.input[1:3]
            ]
            key, part = (_string_at(listed, int(value.partition(":")[2])) for listed in lists)
            yield producer(variable), (key, part)


def _variable_copies(nodes: Sequence[NodeDef]) -> Iterator[tuple[str, str]]:
    """Yield the names (original, copy) for each variable that is initialised from another variable.

    For a Keras 3 model, `tf.saved_model.save` stores the copies, while the signatures use the originals.
    """
    by_name = {node.name: node for node in nodes}
    for node in nodes:
        if node.op == "AssignVariableOp" and len(inputs := graphdef.data_inputs(node)) == 2:
            source = by_name.get(producer(inputs[1]), NodeDef())
            if source.op == "ReadVariableOp" and source.name.endswith("/Initializer/ReadVariableOp"):
                yield from ((producer(name), producer(inputs[0])) for name in graphdef.data_inputs(source))


def _string_at(tensor: Any, index: int) -> str:
    """Return one string of a TensorProto. If it lists too few, the last one repeats, as in TensorFlow."""
    strings = tensor.string_val or [b""]
    return str(strings[min(index, len(strings) - 1)].decode(errors="replace"))


def _slices(part: str) -> tuple[slice, ...]:
    """Parse a partitioned variable's slice spec, which is the whole shape and the extents: `10 4 0,5:-`."""
    extents = (re.fullmatch(r"(\d+),(\d+)", extent) for extent in part.rpartition(" ")[2].split(":"))
    return tuple(
        slice(int(match[1]), int(match[1]) + int(match[2])) if match else slice(None) for match in extents
    )
