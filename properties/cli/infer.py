"""`shapesmith infer`: the shapes of a model, by the reference."""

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
    from collections.abc import Iterator

    from shapesmith.reference import Graph, Inference, Signature

_WIDEST_COLUMN = 72
_CALLERS_MISTAKES = ("file.", "signature.syntax", "signature.name-exists")


def infer(
    model: Annotated[Path, typer.Argument(help="A GraphDef, a MetaGraph or a SavedModel; binary or text.")],
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input", metavar="NAME=batch,?,3", help="An input and its sizes: numbers, names or ?."
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None, typer.Option("--output", metavar="NAME", help="Infer only what this depends on.")
    ] = None,
    signature: Annotated[
        Path | None, typer.Option(help="Inputs and outputs, in ONE's test.info form.")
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
        raise UsageError("--signature-key goes with neither --signature nor --whole-graph")
    tag_set = None if tags is None else [tag.strip() for tag in tags.split(",")]
    try:
        if signature or whole_graph:
            graph_def = reference.load(model, tag_set)
            stored = reference.Signature.read(signature) if signature else reference.Signature()
        else:
            graph_def, stored = reference.load_model(model, tag_set, signature_key)
        nodes = {node.name for node in graph_def.node}
        graph = reference.import_graph(graph_def, _overridden(stored, inputs or [], outputs or [], nodes))
        tensors = reference.infer(graph)
    except reference.GraphError as error:
        if isinstance(error, reference.FileError) or error.constraint.startswith(_CALLERS_MISTAKES):
            raise UsageError(str(error)) from None
        print(f"shapesmith: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(1) from None
    if annotate:
        reference.annotate(graph_def, graph, tensors)
        _write(graph_def, annotate)
    print(json.dumps(_as_json(graph, tensors)) if as_json else printable("\n".join(_table(graph, tensors))))


def _overridden(signature: Signature, inputs: list[str], outputs: list[str], nodes: set[str]) -> Signature:
    """The flags win over a signature from a file."""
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
    sources = [*(model.glob("[sS]aved_model.*") if model.is_dir() else [model]), *filter(None, [signature])]
    if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
        raise UsageError(f"--annotate would overwrite its input {target}")


def _write(graph_def: Any, path: Path) -> None:
    from google.protobuf import text_format

    is_text = path.suffix.lower() == ".pbtxt"
    write_bytes(path, text_format.MessageToBytes(graph_def) if is_text else graph_def.SerializeToString())


def _as_json(graph: Graph, tensors: Inference) -> dict[str, Any]:
    return {
        "tensors": {
            name: {"op": node.op, "dtype": tensors[name].dtype, "shape": tensors[name].shape.as_list()}
            for node in graph.nodes.values()
            for name in node.outputs
        },
        "inputs": list(tensors.inputs),
        "outputs": list(tensors.outputs),
        "unsupported_ops": tensors.unsupported_ops,
        "symbols": tensors.symbols,
        "paddings": tensors.paddings,
    }


def _table(graph: Graph, tensors: Inference) -> Iterator[str]:
    """Plain columns: rich takes seconds to lay out the thousands of rows of a real model."""
    rows = [("tensor", "op", "dtype", "shape", "padding" if tensors.paddings else "")]
    for node in graph.nodes.values():
        padding = json.dumps(tensors.paddings[node.name]) if node.name in tensors.paddings else ""
        for name in node.outputs:
            tensor = tensors[name]
            rows.append((name, node.op, tensor.dtype or "?", str(tensor.shape), padding.replace("null", "?")))
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    yield ""
    for role, ends in ("input", tensors.inputs), ("output", tensors.outputs):
        yield from (f"{role:6}  {name}  {end.dtype or '?'} {end.shape}" for name, end in ends.items())
    if tensors.unsupported_ops:
        yield f"\nNo rule, so their shapes are unknown: {', '.join(tensors.unsupported_ops)}"
