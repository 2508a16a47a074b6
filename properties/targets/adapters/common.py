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

# The values of TensorFlow's DataType enum for these dtypes.
COMPLEX_DTYPES, QUANTISED_DTYPES = {8, 18}, {11, 12, 13, 15, 16}
QUANTISED_OPS = re.compile(r"Dequantize|Quantize(V2|d.*)|Requantiz.*")
# No adapter can send or receive complex tensors, so these ops are judged only in the middle of a graph.
COMPLEX_OPS = re.compile(r"Angle|Complex.*|Conj|I?R?FFT.*|Imag|Real")
WITH_A_REAL_RESULT = re.compile(r"Angle|ComplexAbs|IRFFT.*|Imag|Real|(Not)?Equal|ShapeN?|Size|Rank")

# How importers say "valid or not, I do not do that". The pattern is generous, since a decline is no failure.
LIMIT_WORDINGS = (
    r"unsupported|not (yet |currently |be )?(supported|implemented)|(n't|not) support|supports? only"
    r"|only .*(support|allow)|(support|allow)\w* .*only|must be (a )?const"
)

# The message of such an error says little without the name of its class: a KeyError gives only the key.
PYTHON_ERRORS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, TypeError)


class Part(NamedTuple):
    """An op of a converted model, for coverage. `details` are such as its dtype and its options."""

    op: str
    details: Sequence[str] = ()


class Refusal(Exception):
    """An exception that ends a request with the `reply` of its `kind`, in place of tensors or results.

    `by` names the part of the importer that refuses. `quoted` is False if the adapter has worded the message.
    """

    kind: str

    def __init__(self, message: object, by: str = "", *, quoted: bool = True) -> None:
        super().__init__(str(message))
        self.reply = {self.kind: str(message), "by": by, "quoted": quoted}


class Unsupported(Refusal):
    """The importer declines the graph."""

    kind = "unsupported"


class Untranslatable(Unsupported):
    """The adapter declines, in its own words, since it cannot translate the request or answer for certain."""

    def __init__(self, message: str) -> None:
        super().__init__(message, quoted=False)


class Rejected(Refusal):
    """The importer calls the graph invalid."""

    kind = "rejected"


class Crashed(Refusal):
    """The importer fails internally, with an error that says nothing about whether the graph is valid."""

    kind = "error"


def refusal(message: str, *limits: str, by: str = "") -> Refusal:
    """Return Unsupported if an error message is worded as a limit of the importer, and otherwise Rejected.

    `limits` are further regular expressions, for one importer's own ways to state a limit. `by` names the
    component that gave the message, such as "the converter".
    """
    declined = re.search("|".join([LIMIT_WORDINGS, *limits]), message, re.IGNORECASE)
    return Unsupported(message.strip(), by) if declined else Rejected(message.strip(), by)


def python_crash(error: BaseException, by: str = "") -> Crashed | None:
    """Return a Crashed, and print the traceback, if the importer raised `error` by accident, or else None.

    Such an error, like the TypeError of `None + 1`, is a crash whatever its message says. An accident that
    the importer has re-raised as `error` counts too, if `error` repeats a message that reads like a limit.
    `by` names the component that failed, such as "the converter".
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
    """True if an error comes from a faulty operation, and the importer did not raise it on purpose.

    A `raise` or an `assert` is on purpose. So is a ValueError from the importer's compiled code.
    """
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
    """Return the function of a `py:` target, built from functions that return a result or raise a Refusal.

    `find_tensors` returns the shapes of a request's outputs, and the ops of the converted model. `run`
    returns the results for a request with feeds. `shapes_by` and `results_by` name the components that give
    each, such as "the converter". `find_warning` is called after `find_tensors`, and returns the message of a
    failure after which the importer carried on, or "".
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
    """True if the graph has complex or quantised tensors where no adapter can handle them.

    A complex tensor must not be an input or an output. A quantised tensor may lie only inside a SavedModel.
    """
    names = {name.partition(":")[0] for name in (*request["inputs"], *request["outputs"])}
    ends = [node for node in nodes if node.name in names]
    if any(node.dtypes & COMPLEX_DTYPES and not WITH_A_REAL_RESULT.fullmatch(node.op) for node in ends):
        return True
    return any(node.dtypes & QUANTISED_DTYPES for node in (ends if "saved_model" in request else nodes))


def coverage(nodes: Sequence[Node], parts: Iterable[Part]) -> list[str]:
    """Return the strings to report as coverage when a graph's `nodes` are converted to the ops `parts`.

    The ops of a converted model show which rules and rewrites have fired, so the importer needs no special
    build.
    """
    parts = list(parts)
    reached = {f"{part.op} {detail}".strip() for part in parts for detail in ("", *part.details)}
    ops = sorted({node.op for node in nodes} - {"Placeholder", "Const", "Identity"})
    if len(ops) == 1:
        reached.update(f"{ops[0]} becomes {part.op}" for part in parts)
    elif len(parts) == 1:  # Several ops are fused, or have cancelled out.
        reached.update(f"{op} is fused into {parts[0].op}" for op in ops)
    return sorted(reached)


def once_per_graph(convert: Callable[[Json], Model]) -> Callable[[Json], Model]:
    """Wrap `convert` so that a request with feeds reuses the last converted model, if it has the same graph.

    A request for an execution follows the request for the shapes of the same graph.
    """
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
    """Return the feeds of each call that a request asks for, in order.

    The feeds of a SavedModel are keyed by the names in its signature.
    """
    return [
        with_signature_names(request, feeds)
        for feeds in (*request.get("earlier_feeds", ()), request["feeds"])
    ]


def with_signature_names(request: Json, feeds: Json) -> Json:
    """Return the feeds keyed by the names in the SavedModel's signature, or unchanged for a plain graph."""
    if "saved_model" not in request:
        return feeds
    return {key: feeds[name] for key, name in request["saved_model"]["inputs"].items()}


def with_request_names(request: Json, outputs: Mapping[str, Value]) -> dict[str, Value]:
    """Key the `outputs` of a SavedModel by the request's tensor names, in place of the signature's names.

    If the signature has two names for one tensor, either is enough, since an importer may keep only one.
    Raises Untranslatable if a tensor is missing.
    """
    names = request["saved_model"]["outputs"]
    renamed = {name: outputs[key] for key, name in names.items() if key in outputs}
    if missing := [key for key, name in names.items() if name not in renamed]:
        raise Untranslatable(f"cannot tell which of the converted model's outputs is {missing[0]}")
    return renamed


def other_signatures(saved_model: Json) -> set[str] | None:
    """Return the names of the SavedModel's signatures, apart from the one that is requested.

    `saved_model` is that field of a request. The result is None unless its folder holds a saved_model.pb with
    exactly one MetaGraph.
    """
    file = Path(saved_model["folder"], "saved_model.pb")
    meta_graphs = list(read_signatures(file.read_bytes()).values()) if file.exists() else []
    return meta_graphs[0] - {saved_model["signature"]} if len(meta_graphs) == 1 else None


def generated_ops() -> set[str]:
    """Return the ops to ask an importer about: all that shapesmith generates, except the quantised ops."""
    registry = Path(__file__).parents[3] / "fixtures" / "op_registry.txt"
    ops = re.findall(r'^name: "(\w+)"', registry.read_text(), re.MULTILINE)
    return {op for op in ops if not QUANTISED_OPS.fullmatch(op)}


def is_batch_norm_statistic(tensor: str, nodes: Sequence[Node]) -> bool:
    """True if the tensor is an output of a FusedBatchNorm other than the first."""
    name, _, port = tensor.partition(":")
    return port != "0" and any(node.name == name and node.op.startswith("FusedBatchNorm") for node in nodes)


def pick_output(ends: Sequence[str], name: str, graph: bytes) -> str:
    """Return which of the names of the importer's output tensors, `ends`, stands for the node `name`.

    `graph` is a binary GraphDef of only that node and those it depends on. Raises Untranslatable if in doubt.
    """
    if name in ends:
        return name
    # A node that is only a control input would be an end too, and may be the only one.
    if len(ends) != 1 or any(node.has_control_input for node in read_nodes(graph)):
        raise Untranslatable(f"cannot tell which of the importer's tensors is {name}")
    return ends[0]


def read_graph(request: Json) -> bytes:
    return Path(request["graph"]).read_bytes()


def is_concrete(request: Json) -> bool:
    """True if the rank and every dim of each of the request's inputs are known."""
    return all(
        tensor["shape"] is not None and None not in tensor["shape"] for tensor in request["inputs"].values()
    )


def has_unknown_rank(request: Json) -> bool:
    return any(tensor["shape"] is None for tensor in request["inputs"].values())
