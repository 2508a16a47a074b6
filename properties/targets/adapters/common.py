"""What the adapters of third-party importers share."""

import dis
import re
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .graphdef import Node, read_nodes, read_signatures

Json = dict[str, Any]
Handler = Callable[[Json], Json]
Model = TypeVar("Model")
Value = TypeVar("Value")

# TensorFlow's numbers for these types.
COMPLEX_DTYPES, QUANTISED_DTYPES = {8, 18}, {11, 12, 13, 15, 16}
QUANTISED_OPS = re.compile(r"Dequantize|Quantize(V2|d.*)|Requantiz.*")
# No adapter exchanges complex tensors, so these ops are judged only between others.
COMPLEX_OPS = re.compile(r"Angle|Complex.*|Conj|I?R?FFT.*|Imag|Real")
WITH_A_REAL_RESULT = re.compile(r"Angle|ComplexAbs|IRFFT.*|Imag|Real|(Not)?Equal|ShapeN?|Size|Rank")

# How importers say "valid or not, I do not do that". In doubt it is this, which accuses nobody.
LIMIT_WORDINGS = (
    r"unsupported|not (yet |currently |be )?(supported|implemented)|(n't|not) support|supports? only"
    r"|only .*(support|allow)|(support|allow)\w* .*only|must be (a )?const"
)

# The text of these says little without their name: that of a KeyError is just the key.
PYTHON_ERRORS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, TypeError)


class Part(NamedTuple):
    """An op of a converted model. `details` are such as its dtype, and the options that it was given."""

    op: str
    details: Sequence[str] = ()


class Refusal(Exception):
    """`by` is the part of the importer that refuses. A message in the adapter's own words is not `quoted`."""

    kind: str

    def __init__(self, message: object, by: str = "", *, quoted: bool = True) -> None:
        super().__init__(str(message))
        self.reply = {self.kind: str(message), "by": by, "quoted": quoted}


class Unsupported(Refusal):
    """The importer declines the graph."""

    kind = "unsupported"


class Untranslatable(Unsupported):
    """The adapter cannot put the request, or read the answer, with certainty. It says so in its own words."""

    def __init__(self, message: str) -> None:
        super().__init__(message, quoted=False)


class Rejected(Refusal):
    """The importer calls the graph invalid."""

    kind = "rejected"


class Crashed(Refusal):
    """The importer fails inside, with an error that is no verdict on the graph."""

    kind = "error"


def refusal(message: str, *limits: str, by: str = "") -> Refusal:
    """Tell a decline from a rejection by its wording. `limits` match one importer's own ways to decline."""
    declined = re.search("|".join([LIMIT_WORDINGS, *limits]), message, re.IGNORECASE)
    return Unsupported(message.strip(), by) if declined else Rejected(message.strip(), by)


def python_crash(error: BaseException, by: str = "") -> Crashed | None:
    """An error that Python itself has raised is a crash, whatever its words. Its traceback is printed.

    The importer may have wrapped such an error in one of its own, which then repeats those words.
    """
    cause: BaseException | None = error
    while cause:
        is_repeated = re.search(LIMIT_WORDINGS, str(cause), re.IGNORECASE) and str(cause) in str(error)
        if _is_raised_by_python(cause) and (cause is error or is_repeated):
            traceback.print_exception(type(cause), cause, cause.__traceback__, chain=False)
            return Crashed(f"{type(cause).__name__}: {cause}", by)
        cause = cause.__cause__ or cause.__context__
    return None


def _is_raised_by_python(error: BaseException) -> bool:
    """A `raise` or an `assert` is the importer's own verdict. So is a ValueError from its compiled code."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    if not entry or type(error).__module__ != "builtins":
        return False
    instructions = dis.get_instructions(entry.tb_frame.f_code)
    instruction = next((one.opname for one in instructions if one.offset == entry.tb_lasti), "CALL")
    if "RAISE" in instruction:
        return False
    return isinstance(error, (*PYTHON_ERRORS, RecursionError, StopIteration)) or "CALL" not in instruction


def adapter(
    find_tensors: Callable[[Json], tuple[Json, Iterable[Part]]],
    run: Handler | None = None,
    *,
    shapes_by: str = "",
    results_by: str = "",
    find_warning: Callable[[], str] | None = None,
) -> Handler:
    """Make a `py:` target of functions that return tensors and results, or raise a Refusal.

    The tensors come with the parts of the converted model. `find_warning` is called after them, for a failure
    after which the importer has carried on.
    """

    def answer(request: Json) -> Json:
        nodes = read_nodes(read_graph(request))
        if has_untranslatable_tensors(nodes, request):
            return Untranslatable("the adapter does not translate complex and quantised tensors").reply
        if any(is_batch_norm_statistic(name, nodes) for name in request["outputs"]):
            return Untranslatable("the adapter reads only the first output of a batch norm").reply
        try:
            if run and "feeds" in request:
                return {"results": run(request), "by": results_by}
            tensors, parts = find_tensors(request)
            reply = {"tensors": tensors, "by": shapes_by, "coverage": coverage(nodes, parts)}
            if find_warning and (warning := find_warning()):
                reply["warning"] = warning
            return reply
        except Refusal as reason:
            return reason.reply

    return answer


def has_untranslatable_tensors(nodes: Sequence[Node], request: Json) -> bool:
    """Complex tensors may lie inside a graph. Quantised ones may lie only inside a SavedModel."""
    names = {name.partition(":")[0] for name in (*request["inputs"], *request["outputs"])}
    ends = [node for node in nodes if node.name in names]
    if any(node.dtypes & COMPLEX_DTYPES and not WITH_A_REAL_RESULT.fullmatch(node.op) for node in ends):
        return True
    return any(node.dtypes & QUANTISED_DTYPES for node in (ends if "saved_model" in request else nodes))


def coverage(nodes: Sequence[Node], parts: Iterable[Part]) -> list[str]:
    """What a converted model consists of shows which rules and rewrites have fired, with no special build."""
    parts = list(parts)
    reached = {f"{part.op} {detail}".strip() for part in parts for detail in ("", *part.details)}
    ops = sorted({node.op for node in nodes} - {"Placeholder", "Const", "Identity"})
    if len(ops) == 1:
        reached.update(f"{ops[0]} becomes {part.op}" for part in parts)
    elif len(parts) == 1:  # Several ops are fused, or have cancelled out.
        reached.update(f"{op} is fused into {parts[0].op}" for op in ops)
    return sorted(reached)


def once_per_graph(convert: Callable[[Json], Model]) -> Callable[[Json], Model]:
    """A request for a run follows the one for the shapes of its graph, and gets the same converted model."""
    last: dict[str, Model] = {}

    def remembering(request: Json) -> Model:
        # The same graph has the same path.
        samples = [
            [(name, feed.shape, hash(feed.tobytes())) for name, feed in feeds.items()]
            for feeds in request.get("calibration", ())
        ]
        key = repr([request["graph"], request["outputs"], request.get("saved_model"), samples])
        if "feeds" not in request or key not in last:
            last.clear()
            last[key] = convert(request)
        return last[key]

    return remembering


def calls(request: Json) -> list[Json]:
    """The feeds of each call of a run. Those of a SavedModel go by its signature's names."""
    return [
        with_signature_names(request, feeds)
        for feeds in (*request.get("earlier_feeds", ()), request["feeds"])
    ]


def with_signature_names(request: Json, feeds: Json) -> Json:
    if "saved_model" not in request:
        return feeds
    return {key: feeds[name] for key, name in request["saved_model"]["inputs"].items()}


def with_request_names(request: Json, outputs: Mapping[str, Value]) -> dict[str, Value]:
    """Rename the `outputs` of a SavedModel. Of two names for one tensor, an importer may keep only one."""
    names = request["saved_model"]["outputs"]
    renamed = {name: outputs[key] for key, name in names.items() if key in outputs}
    if missing := [key for key, name in names.items() if name not in renamed]:
        raise Untranslatable(f"cannot tell which of the converted model's outputs is {missing[0]}")
    return renamed


def other_signatures(saved_model: Json) -> set[str] | None:
    """The other signatures in the folder. None if the folder alone does not say which MetaGraph is meant."""
    file = Path(saved_model["folder"], "saved_model.pb")
    meta_graphs = list(read_signatures(file.read_bytes()).values()) if file.exists() else []
    return meta_graphs[0] - {saved_model["signature"]} if len(meta_graphs) == 1 else None


def generated_ops() -> set[str]:
    """The ops to ask an importer about: those that shapesmith generates, and `adapter` does not decline."""
    registry = Path(__file__).parents[3] / "fixtures" / "op_registry.txt"
    ops = re.findall(r'^name: "(\w+)"', registry.read_text(), re.MULTILINE)
    return {op for op in ops if not QUANTISED_OPS.fullmatch(op)}


def is_batch_norm_statistic(tensor: str, nodes: Sequence[Node]) -> bool:
    name, _, port = tensor.partition(":")
    return port != "0" and any(node.name == name and node.op.startswith("FusedBatchNorm") for node in nodes)


def pick_output(ends: Sequence[str], name: str, graph: bytes) -> str:
    """Which of the importer's last tensors stands for the node `name`, at which the graph is cut."""
    if name in ends:
        return name
    # A node that is only a control input would be an end too, and may be the only one.
    if len(ends) != 1 or any(node.has_control_input for node in read_nodes(graph)):
        raise Untranslatable(f"cannot tell which of the importer's tensors is {name}")
    return ends[0]


def read_graph(request: Json) -> bytes:
    return Path(request["graph"]).read_bytes()


def is_concrete(request: Json) -> bool:
    """Whether every dim of every Placeholder is known."""
    return all(
        tensor["shape"] is not None and None not in tensor["shape"] for tensor in request["inputs"].values()
    )


def has_unknown_rank(request: Json) -> bool:
    return any(tensor["shape"] is None for tensor in request["inputs"].values())
