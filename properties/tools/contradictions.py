"""Records TensorFlow's answers on fixtures/contradictions again, and writes docs/contradictions.md."""

from pathlib import Path
from typing import Literal

import msgspec

from shapesmith import fixtures
from shapesmith.properties.findings import storage
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph import notation
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle import releases
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.truth import Truth

FOLDER = Path(fixtures.__file__).parent / "contradictions"
PAGE = FOLDER.parents[1] / "docs" / "contradictions.md"

Side = Literal["refuses", "run", "static", "neither"]
SIDES: dict[Side, str] = {
    "refuses": "refuses the graph",
    "run": "gives the executed shape, as far as the graph determines it",
    "static": "gives the static shape",
    "neither": "gives a shape of its own",
}
INTRODUCTION = """\
# Where TensorFlow contradicts itself

This page is for the maintainer of an importer who has met the [verdict](check.md#verdicts) `disputed`, or who
has to decide what an importer should do with such a graph.

TensorFlow gives a graph's shapes in two ways: by static inference, in `tf.import_graph_def`, and by executing
its kernels. On each graph below, TensorFlow {version} on the CPU gives two different answers. shapesmith
counts such a case as `disputed`, and never holds it against a target, whichever answer the target gives.

The [reference](infer.md), which is shapesmith's own importer, has to choose one answer. It follows these
rules:

- The reference refuses what static inference refuses, since TensorFlow cannot load such a file. It makes an
  exception for a sound graph that static inference refuses by mistake.
- It refuses a graph that can never be executed. But if the shape is obvious, and the kernel merely does not
  implement that case, the reference gives the shape.
- If static inference and execution give different shapes, the reference gives the executed shape. It keeps
  the static shape where the kernel merely omits a check: for the shape that PlaceholderWithDefault declares,
  for a scalar in Reverse, and for MaxPool's stride over the channels. It also keeps the static shape for
  QuantizeV2, whose bounds would otherwise have an unknown rank wherever the axis has an unknown size.
- Like static inference, it believes the `element_shape` with which an item of a list is read, unless it
  knows that the item has another shape.
- It never trusts `_output_shapes`.

Each graph is written with one node on a line. `float32[?,3]` has an unknown first dim, and `float32[...]` has
an unknown rank. A Const is followed by its values, and a comment says what a Placeholder is fed.

The graphs are the files of `fixtures/contradictions/`, and `pytest` checks each of them against the installed
TensorFlow and the reference. This page is [generated](development.md#generated-files) from those files."""


class Contradiction(msgspec.Struct, frozen=True, kw_only=True):
    """A stored case on which TensorFlow's static inference and its execution disagree.

    `reference` is the side that the reference takes: one of the keys of `SIDES`.
    """

    format: int = storage.FORMAT
    title: str
    reference: Side
    case: Record


def recorded() -> dict[str, Contradiction]:
    """Return the stored contradictions, by the names of their files."""
    paths = sorted(FOLDER.glob("*.json"))
    return {path.stem: storage.read(path, Contradiction, "contradiction") for path in paths}


def static_and_executed(truth: Truth, output: str) -> tuple[Tensor | None, Tensor | None]:
    """Return the tensors that static inference and execution give for `output`. None means a refusal."""
    return truth.static.get(output), Tensor(truth.runs[0].shapes.get(output)) if truth.runs else None


def _section(contradiction: Contradiction) -> str:
    """Return the page's section on one contradiction, in Markdown."""
    record, case = contradiction.case, contradiction.case.case()
    static, run = static_and_executed(record.truth, case.outputs[0])
    lines = []
    for node in case.graph_def.node:
        line, feed = notation.line(node), case.feeds.get(node.name)
        if feed and feed.values:
            line += f"  # fed {list(feed.values)}"
        elif feed and feed.shape != case.inputs[f"{node.name}:0"].shape:
            line += f"  # fed shape {list(feed.shape)}"
        lines.append(line)
    return "\n".join(
        [
            f"## {contradiction.title}\n",
            *("```", *lines, "```\n"),
            f"- For `{case.outputs[0]}`, static inference {_described(static, record.truth.static_error)}",
            f"- Execution {_described(run, record.truth.run_error)}",
            f"- The reference {SIDES[contradiction.reference]}.",
        ]
    )


def _described(tensor: Tensor | None, error: str) -> str:
    """Return the end of a sentence: "gives" and the tensor or, for None, "fails" and the gist of `error`."""
    if tensor:
        return f"gives `{tensor}`."
    gist = error.partition(" for '{{node")[0].partition(" [Op:")[0].rpartition("}} ")[2]
    return f"fails: `` {gist:.150} ``"


def page(contradictions: dict[str, Contradiction], version: str) -> str:
    """Return the text of docs/contradictions.md for this version of TensorFlow."""
    introduction = INTRODUCTION.format(version=version.rpartition(".")[0])  # a patch release outdates no page
    return "\n\n".join([introduction, *map(_section, contradictions.values())]) + "\n"


def main() -> None:
    releases.require_recorded()
    with Oracle() as oracle:
        for name, contradiction in recorded().items():
            case = contradiction.case.case()
            record = Record.of(case, oracle.examine(case, {}))
            storage.write(FOLDER / f"{name}.json", msgspec.structs.replace(contradiction, case=record))
        PAGE.write_text(page(recorded(), oracle.version))


if __name__ == "__main__":
    main()
