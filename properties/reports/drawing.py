"""Lays a graph out in rows for an SVG drawing, with the inputs on top.

The graph may be invalid, and have cycles, dangling inputs or duplicate names.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from shapesmith.properties.graph import graphdef, notation
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.graph.text import printable
from shapesmith.properties.verdicts.trial import Trial

MOST_NODES = 30
MOST_FUNCTIONS = 4
MOST_INPUTS = 12
MOST_SETTINGS = 5
LONGEST_LINE = 34
# In pixels, for the monospaced font of the style sheet.
LETTER_WIDTH, LINE, PADDING, GAP, ROW_GAP, MARGIN = 7.3, 16, 8, 14, 34, 26


@dataclass(eq=False)
class Box:
    """The rectangle of a node, whose horizontal centre is `x`.

    A box without `lines` is a lane: the place where a long edge passes through a row.
    """

    lines: list[str] = field(default_factory=list)
    kind: str = ""
    row: int = 0
    x: float = 0
    y: float = 0
    height: float = 0

    @property
    def width(self) -> float:
        return max((len(line) * LETTER_WIDTH + 2 * PADDING for line in self.lines), default=0)


@dataclass
class Edge:
    """An arrow from the first of its `boxes` to the last, through the lanes between them.

    `slot` is where it enters the last box, from 0 at the left to 1 at the right.
    """

    boxes: list[Box]
    slot: float
    is_control: bool
    port: str
    # The x coordinate at which an edge that closes a cycle climbs back past the rows.
    side: float = 0

    @property
    def path(self) -> str:
        """The arrow as SVG path data."""
        first, *lanes, last = self.boxes
        start, end = (first.x, first.y + first.height), (last.x + (self.slot - 0.5) * last.width, last.y)
        opening = f"M{start[0]:.0f} {start[1]:.0f}"
        if last.row <= first.row:
            return f"{opening}v10H{self.side:.0f}V{end[1] - 14:.0f}H{end[0]:.0f}v14"
        points = [start, *((lane.x, lane.y + drop) for lane in lanes for drop in (0, lane.height)), end]
        curves = (
            f"C{x:.0f} {(y + to_y) / 2:.0f} {to_x:.0f} {(y + to_y) / 2 - 4:.0f} {to_x:.0f} {to_y:.0f}"
            for (x, y), (to_x, to_y) in pairwise(points)
        )
        return opening + "".join(curves)


class Drawing(NamedTuple):
    """A graph's layout, in pixels. `left_out` counts the nodes that are not drawn."""

    boxes: list[Box]
    edges: list[Edge]
    width: int
    height: int
    left_out: int


def draw(trial: Trial) -> Drawing:
    nodes = _nodes_to_draw(trial)
    boxes = [
        _box(node, trial.truth.static.get(f"{node.name}:0"), node.name == producer(trial.tensor))
        for node in nodes
    ]
    return _laid_out(
        nodes, boxes, dict.fromkeys(trial.case.nodes, "not drawn"), len(trial.case.graph_def.node)
    )


def draw_functions(trial: Trial) -> dict[str, Drawing]:
    """Return drawings of the graph's largest functions, such as loop bodies and branches, by name.

    The largest comes first, since reduction has emptied the functions that do not matter.
    """
    drawings = {}
    functions = sorted(trial.case.graph_def.library.function, key=lambda function: -len(function.node_def))
    for function in functions[:MOST_FUNCTIONS]:
        returned = NodeDef(op="return", input=[tensor for _, tensor in sorted(function.ret.items())])
        nodes = [*graphdef.in_order(function.node_def)[1 - MOST_NODES :], returned]
        remarks = {node.name: "not drawn" for node in function.node_def}
        remarks |= {arg.name: "argument" for arg in function.signature.input_arg}
        boxes = [_box(node) for node in nodes]
        drawings[function.signature.name] = _laid_out(nodes, boxes, remarks, len(function.node_def) + 1)
    return drawings


def _laid_out(nodes: list[NodeDef], boxes: list[Box], remarks: dict[str, str], total: int) -> Drawing:
    """Return the drawing of the `nodes`, with their `boxes` connected and positioned in place.

    `total` counts the graph's nodes, drawn or not. An input that is not among `nodes` gets a box of its own,
    labelled with its entry in `remarks`.
    """
    named = {node.name: box for node, box in zip(nodes, boxes, strict=True)}
    edges = []
    for node, box in zip(nodes, list(boxes), strict=True):
        references = node.input[:MOST_INPUTS]
        for at, reference in enumerate(references):
            if (name := producer(reference)) not in named:
                named[name] = Box(_truncated([name, remarks.get(name, "no such node")]), "absent")
                boxes.insert(0, named[name])
            slot = (at + 0.5) / len(references)
            port = reference.rpartition(":")[2].lstrip("0") if ":" in reference else ""
            edges.append(Edge([named[name], box], slot, reference.startswith("^"), port[:4]))
    width, height = _place(_rows(boxes, edges), edges)
    return Drawing(boxes, edges, width, height, total - len(nodes))


def _nodes_to_draw(trial: Trial) -> list[NodeDef]:
    """Return the nodes to draw, producers first.

    A large graph is cut down to the blamed node and its nearest ancestors.
    """
    nodes = list(trial.case.graph_def.node)
    if len(nodes) > MOST_NODES:
        names = [producer(trial.tensor)]
        for name in names:
            inputs = trial.case.nodes[name].input[:MOST_INPUTS] if name in trial.case.nodes else ()
            unseen = dict.fromkeys(source for source in map(producer, inputs) if source not in names)
            names += list(unseen)[: MOST_NODES - len(names)]
        nodes = [node for node in nodes if node.name in names][:MOST_NODES] or nodes[:MOST_NODES]
    return graphdef.in_order(nodes)


def _box(node: NodeDef, tensor: Tensor | None = None, is_blamed: bool = False) -> Box:
    lines = [node.op, node.name, *notation.details(node)[:MOST_SETTINGS]]
    if tensor and node.op not in SOURCES:
        lines.append(f"→ {tensor}")
    kind = "source" if node.op in SOURCES else "op"
    return Box(_truncated(lines), "blamed" if is_blamed else kind)


def _truncated(lines: list[str]) -> list[str]:
    flat = (printable(line).replace("\n", "\\n") for line in lines)
    return [line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 1]}…" for line in flat]


def _rows(boxes: list[Box], edges: list[Edge]) -> list[list[Box]]:
    """Assign each box its row, in place, and return the rows from top to bottom.

    Each box goes just above its highest consumer. A longer edge gets an empty box in each row that it
    crosses.
    """
    for at in reversed(range(len(boxes))):
        below = [e.boxes[1].row for e in edges if e.boxes[0] is boxes[at] and e.boxes[1] in boxes[at + 1 :]]
        boxes[at].row = min(below, default=1) - 1
    rows = defaultdict(list)
    for edge in edges:
        edge.boxes[1:1] = [Box(row=row) for row in range(edge.boxes[0].row + 1, edge.boxes[1].row)]
    for box in dict.fromkeys([*boxes, *(box for edge in edges for box in edge.boxes)]):
        rows[box.row].append(box)
    return [rows[number] for number in sorted(rows)]


def _place(rows: list[list[Box]], edges: list[Edge]) -> tuple[int, int]:
    """Set the coordinates of the boxes, and return the width and height of the drawing.

    Rows are placed from the bottom up, with each box as nearly above its consumers as its neighbours allow.
    """
    leads_to = defaultdict(list)
    for edge in edges:
        for box, following in pairwise(edge.boxes):
            leads_to[box].append((following, edge.slot))
    for row in reversed(rows):
        ideal_x = {
            box: fmean([to.x + (slot - 0.5) * (to.width or 1) for to, slot in leads_to[box]] or [0])
            for box in row
        }
        right = -float("inf")
        for box in sorted(row, key=ideal_x.__getitem__):
            box.x = max(ideal_x[box], right + GAP + box.width / 2)
            right = box.x + box.width / 2
        drift = fmean(box.x - ideal_x[box] for box in row)
        for box in row:
            box.x -= drift
    everything = [box for row in rows for box in row]
    left, top = min((box.x - box.width / 2 for box in everything), default=0) - MARGIN, float(MARGIN)
    for row in rows:
        tallest = max(len(box.lines) for box in row) * LINE + PADDING
        for box in row:
            box.x, box.y, box.height = box.x - left, top, tallest
        top += tallest + ROW_GAP
    for edge in edges:
        passed = (box for box in everything if edge.boxes[-1].row <= box.row <= edge.boxes[0].row)
        edge.side = max((box.x + box.width / 2 for box in passed), default=0) + MARGIN / 2
    right = max((box.x + box.width / 2 for box in everything), default=0)
    return round(right + MARGIN), round(max(top - ROW_GAP, 0) + MARGIN)
