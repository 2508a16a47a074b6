"""`shapesmith infer`: the shapes of a model, by the reference."""

from __future__ import annotations

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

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
        shapes = _inferred(graph_def, stored, inputs or [], outputs or [], annotates=bool(annotate))
    except reference.GraphError as error:
        if isinstance(error, reference.FileError) or error.constraint.startswith(_CALLERS_MISTAKES):
            raise UsageError(str(error)) from None
        print(f"shapesmith: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(1) from None
    if annotate:
        _write(graph_def, annotate)
    print(json.dumps(_as_json(shapes)) if as_json else printable("\n".join(_table(shapes))))


class Shapes(NamedTuple):
    """`rows` has each tensor's op, and its name in `tensors`. `ends` has the inputs and outputs."""

    rows: dict[str, tuple[str, str]]
    tensors: Inference
    ends: Inference


def _inferred(
    graph_def: Any, stored: Signature, inputs: list[str], outputs: list[str], annotates: bool
) -> Shapes:
    """Of the graph as it is, and then of the same with its calls written out, if it has any."""
    from shapesmith import reference

    outer = {node.name for node in graph_def.node}
    inner = {node.name for function in graph_def.library.function for node in function.node_def} - outer
    signature = _overridden(stored, inputs, outputs, outer | inner)
    whole = None
    if inner.isdisjoint(name.partition(":")[0] for name in (*signature.inputs, *signature.outputs)):
        graph = reference.import_graph(graph_def, signature)
        whole = Shapes(_rows(graph), tensors := reference.infer(graph), tensors)
        if annotates:
            reference.annotate(graph_def, graph, tensors)
        if not inner:
            return whole

    from shapesmith.properties.cli.inner_tensors import Inlined
    from shapesmith.properties.graph.inlining import Endless

    try:
        inlined = Inlined.of(graph_def, stored)
        if whole and not inlined.results:
            return whole
        tensors = reference.infer(graph := inlined.imported(signature))
    except (Endless, reference.GraphError) as error:
        if not whole:
            raise error if isinstance(error, reference.GraphError) else UsageError(str(error)) from None
        print(f"shapesmith: the tensors inside calls are not shown: {printable(str(error))}", file=sys.stderr)
        return whole
    if annotates:
        inlined.annotate(graph, tensors)
    calls = {
        name: (op, inlined.results[name])
        for name, (op, _) in (whole.rows if whole else {}).items()
        if inlined.results.get(name) in tensors
    }
    return Shapes(_rows(graph) | calls, tensors, whole.ends if whole else tensors)


def _rows(graph: Graph) -> dict[str, tuple[str, str]]:
    return {name: (node.op, name) for node in graph.nodes.values() for name in node.outputs}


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


def _as_json(shapes: Shapes) -> dict[str, Any]:
    rows, tensors, ends = shapes
    return {
        "tensors": {
            name: {"op": op, "dtype": tensors[own].dtype, "shape": tensors[own].shape.as_list()}
            for name, (op, own) in rows.items()
        },
        "inputs": list(ends.inputs),
        "outputs": list(ends.outputs),
        "unsupported_ops": ends.unsupported_ops,
        "symbols": {name: tensors.symbols[own] for name, (_, own) in rows.items() if own in tensors.symbols},
        "paddings": tensors.paddings,
    }


def _table(shapes: Shapes) -> Iterator[str]:
    """Plain columns: rich takes seconds to lay out the thousands of rows of a real model."""
    tensors, ends = shapes.tensors, shapes.ends
    rows = [("tensor", "op", "dtype", "shape", "padding" if tensors.paddings else "")]
    for name, (op, own) in shapes.rows.items():
        padding = json.dumps(pairs) if (pairs := tensors.paddings.get(name.rpartition(":")[0])) else ""
        rows.append(
            (name, op, tensors[own].dtype or "?", str(tensors[own].shape), padding.replace("null", "?"))
        )
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    yield ""
    for role, side in ("input", ends.inputs), ("output", ends.outputs):
        yield from (f"{role:6}  {name}  {end.dtype or '?'} {end.shape}" for name, end in side.items())
    if ends.unsupported_ops:
        yield f"\nNo rule, so their shapes are unknown: {', '.join(ends.unsupported_ops)}"
