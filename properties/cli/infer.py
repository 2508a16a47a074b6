"""`shapesmith infer`: prints the shapes that the reference importer infers for a model."""

from __future__ import annotations

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.graph.text import printable

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from shapesmith.reference import Inference, Signature, Tensor

_WIDEST_COLUMN = 72
# An error whose constraint id begins like this is due to the call, and not to an invalid model.
_USAGE_CONSTRAINTS = ("file.", "signature.syntax", "signature.name-exists")


def infer(
    model: Annotated[Path, typer.Argument(help="A GraphDef, a MetaGraph or a SavedModel; binary or text.")],
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input", metavar="NAME=batch,?,3", help="An input and its sizes: numbers, names or ?."
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option("--output", metavar="NAME", help="Infer only what this tensor depends on."),
    ] = None,
    signature: Annotated[
        Path | None,
        typer.Option(help="A file that lists inputs and outputs, in the test.info form of Samsung ONE."),
    ] = None,
    tags: options.Tags = None,
    signature_key: options.SignatureKey = None,
    whole_graph: Annotated[bool, typer.Option("--whole-graph", help="Ignore stored signatures.")] = False,
    annotate: Annotated[
        Path | None, typer.Option(metavar="OUT.pb", help="Write the GraphDef with _output_shapes.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Infer the dtype and shape of every tensor in a model."""
    from shapesmith import reference

    if annotate:
        _protect_inputs(annotate, model, signature)
    if signature_key and (signature or whole_graph):
        raise UsageError("--signature-key cannot be combined with --signature or --whole-graph")
    tag_set = None if tags is None else [tag.strip() for tag in tags.split(",")]
    try:
        if signature or whole_graph:
            graph_def = reference.load(model, tag_set)
            stored = reference.Signature.read(signature) if signature else reference.Signature()
        else:
            graph_def, stored = reference.load_model(model, tag_set, signature_key)
        tensors = _inferred(graph_def, stored, inputs or [], outputs or [], annotates=bool(annotate))
    except reference.GraphError as error:
        if isinstance(error, reference.FileError) or error.constraint.startswith(_USAGE_CONSTRAINTS):
            raise UsageError(str(error)) from None
        print(f"shapesmith: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(1) from None
    if annotate:
        _write(graph_def, annotate)
    if as_json:
        print(json.dumps(_as_json(tensors, stored)))
    else:
        print(printable("\n".join([*_table(tensors), "", *_summary(tensors, stored)])))


def _inferred(
    graph_def: Any, stored: Signature, inputs: list[str], outputs: list[str], annotates: bool
) -> Inference:
    """Infer the graph's tensors, with --input (`inputs`) and --output applied to the `stored` signature.

    If an input or an output lies inside a function, the calls are inlined first. With `annotates`, the shapes
    are also written into `graph_def`.
    """
    from shapesmith import reference

    outer = {node.name for node in graph_def.node}
    inner = {node.name for function in graph_def.library.function for node in function.node_def}
    signature = _overridden(stored, inputs, outputs, outer | inner)
    named = {name.partition(":")[0] for name in (*signature.inputs, *signature.outputs)}
    if inner and not named <= outer:
        from shapesmith.properties.cli.inner_tensors import without_calls

        graph = reference.import_graph(graph_def, reference.Signature(served=stored.served))
        tensors = reference.infer(reference.import_graph(*without_calls(graph_def, signature)))
    else:
        graph = reference.import_graph(graph_def, signature)
        tensors = reference.infer(graph)
    if annotates:
        reference.annotate(graph_def, graph, tensors)
    return tensors.with_calls


def _overridden(signature: Signature, inputs: list[str], outputs: list[str], nodes: set[str]) -> Signature:
    """Return `signature` with the values of --input and --output applied, which take precedence over it.

    `nodes` holds the graph's node names. A flag may name a tensor as the graph does, or as the signature
    does.
    """
    from shapesmith.reference.files.signature import graph_name, parse_sizes

    shapes = {name.removesuffix(":0"): sizes for name, sizes in signature.inputs.items()}
    dtypes = {name.removesuffix(":0"): dtype for name, dtype in signature.dtypes.items()}
    for flag in inputs:
        name, has_sizes, sizes = flag.partition("=")
        name = graph_name(name.strip(), signature.input_keys, nodes).removesuffix(":0")
        shapes[name] = parse_sizes(sizes) if has_sizes else shapes.get(name)
    outputs = [graph_name(name, signature.output_keys, nodes) for name in outputs]
    return replace(
        signature, inputs=shapes, outputs=outputs or signature.outputs, dtypes={**dtypes, **signature.dtypes}
    )


def _protect_inputs(target: Path, model: Path, signature: Path | None) -> None:
    """Raise UsageError if the file that --annotate would write is the model or the signature file."""
    sources = [*(model.glob("[sS]aved_model.*") if model.is_dir() else [model]), *filter(None, [signature])]
    if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
        raise UsageError(f"--annotate would overwrite its input {target}")


def _write(graph_def: Any, path: Path) -> None:
    from google.protobuf import text_format

    is_text = path.suffix.lower() == ".pbtxt"
    write_bytes(path, text_format.MessageToBytes(graph_def) if is_text else graph_def.SerializeToString())


def _as_json(tensors: Inference, stored: Signature) -> dict[str, Any]:
    return {
        "tensors": {
            name: {
                "op": tensors.nodes[_node(name)].op,
                "dtype": tensor.dtype,
                "shape": tensor.shape.as_list(),
            }
            for name, tensor in tensors.items()
        },
        "inputs": list(tensors.inputs),
        "outputs": list(tensors.outputs),
        "input_keys": tensors.input_keys,
        "output_keys": tensors.output_keys,
        "signature": stored.key,
        "signatures": stored.choices,
        "unsupported_ops": tensors.unsupported_ops,
        "symbols": tensors.symbols,
        "paddings": tensors.paddings,
    }


def _node(tensor: str) -> str:
    return tensor.rpartition(":")[0]


def _table(tensors: Inference) -> Iterator[str]:
    """Yield the lines of a table with the name, op, dtype, shape and any padding of each tensor.

    The columns are padded by hand, since rich takes seconds to lay out the thousands of rows of a real model.
    """
    rows = [("tensor", "op", "dtype", "shape", "padding" if tensors.paddings else "")]
    for name, tensor in tensors.items():
        pairs = tensors.paddings.get(_node(name))
        padding = json.dumps(pairs).replace("null", "?") if pairs else ""
        rows.append((name, tensors.nodes[_node(name)].op, tensor.dtype or "?", str(tensor.shape), padding))
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _summary(tensors: Inference, stored: Signature) -> Iterator[str]:
    yield from _signature_lines("input", tensors.inputs, tensors.input_keys)
    yield from _signature_lines("output", tensors.outputs, tensors.output_keys)
    if others := ", ".join(key for key in stored.choices if key != stored.key):
        if stored.key:
            yield f"\nThis is the signature {stored.key}. Choose another with --signature-key: {others}"
        else:
            yield f"\nThis is the graph without a signature. Choose one with --signature-key: {others}"
    if tensors.unsupported_ops:
        yield f"\nOps without a rule, whose shapes are unknown: {', '.join(tensors.unsupported_ops)}"


def _signature_lines(role: str, tensors: Mapping[str, Tensor], keys: Mapping[str, str]) -> Iterator[str]:
    """Yield a line with the `role` ("input" or "output"), name, dtype and shape of each of `tensors`.

    `keys` maps the signature's own names to tensor names. A tensor that has such a name is listed under it,
    with the tensor's name in parentheses.
    """
    for name, tensor in tensors.items():
        described = f"{tensor.dtype or '?'} {tensor.shape}"
        if own_names := ", ".join(key for key in keys if keys[key] == name):
            yield f"{role:6}  {own_names}  {described}  ({name})"
        else:
            yield f"{role:6}  {name}  {described}"
