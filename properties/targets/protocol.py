"""The messages that pass between the suite and a target. Run this module to print their JSON Schema."""

import json
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.targets.malformed_results import describe_malformed_result

KINDS = ("tensors", "results", "rejected", "unsupported", "error")
EXAMPLE_HANDSHAKE = '{"protocol": 1, "name": "mytool", "version": "2.3"}'
EXAMPLE_REPLY = '{"id": 7, "tensors": {"y:0": {"dtype": "float32", "shape": [1, null, 3]}}}'
EXAMPLE_RESULTS = (
    '{"id": 8, "results": {"y:0": {"dtype": "float32", "shape": [1, 2], "data": "AACAPwAAAEA="}}}'
)

Message = TypeVar("Message")
Feeds = dict[str, Array]
Precision = Literal["single", "half", "int8"]


class Greeting(msgspec.Struct, frozen=True, omit_defaults=True):
    """The first line that a target reads. `options` are those that the user has chosen."""

    protocol: Literal[1]
    options: dict[str, str] = {}


class Handshake(msgspec.Struct, frozen=True):
    """Who the target is. `ops` and `without` narrow what it is asked; no `ops` means all of them.

    One that `runs` graphs is also asked for results, which are judged by its `precision`.
    `options` are all that are in force, defaults too. `sources` are the paths whose lines it reports.
    One that takes `saved_models` converts the `saved_model` of a request that has one.
    One that keeps `state` can call one loaded model several times in a row.
    Of one that is `concurrent`, several copies can run on one machine at a time.
    """

    name: str
    version: str
    ops: list[str] | None = None
    without: list[str] = []
    partial_ops: list[str] = []
    runs: bool = False
    precision: Precision = "single"
    options: dict[str, str] = {}
    sources: list[str] = []
    saved_models: bool = False
    state: bool = False
    concurrent: bool = False


class Welcome(Handshake, frozen=True, kw_only=True):
    """The reply to the greeting. `ops` and `without` narrow what is generated."""

    protocol: Literal[1]


class Signature(msgspec.Struct, frozen=True):
    """A signature of the SavedModel in `folder`. `inputs` and `outputs` map its names to the request's."""

    folder: str
    tags: list[str]
    signature: str
    inputs: dict[str, str]
    outputs: dict[str, str]


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """Asks for the shapes of `outputs` in the binary GraphDef at the path `graph`. `feeds` ask for a run.

    A run begins with a newly loaded model, which is first called with each of the `earlier_feeds`.
    `calibration` holds the feeds from which an importer that computes in int8 takes its ranges.
    """

    id: int
    graph: str
    inputs: dict[str, Tensor]
    outputs: list[str]
    feeds: Feeds | UnsetType = UNSET
    saved_model: Signature | UnsetType = UNSET
    earlier_feeds: list[Feeds] | UnsetType = UNSET
    calibration: list[Feeds] | UnsetType = UNSET


class Reply(msgspec.Struct, frozen=True):
    """The reply to a request, of exactly one kind. `tensors` or `results` must cover its outputs.

    `by` names the part of the importer that answers, such as "ONNX Runtime". A message that is the adapter's
    own wording is not `quoted`. `coverage` names what this graph has reached in the importer.
    A `warning` beside `tensors` tells of an internal failure after which the importer has carried on.
    """

    id: int
    tensors: dict[str, Tensor] | UnsetType = UNSET
    results: dict[str, Array] | UnsetType = UNSET
    rejected: str | UnsetType = UNSET
    unsupported: str | UnsetType = UNSET
    error: str | UnsetType = UNSET
    by: str = ""
    quoted: bool = True
    coverage: list[str | int] = []
    warning: str = ""

    def __post_init__(self) -> None:
        if sum(getattr(self, kind) is not UNSET for kind in KINDS) != 1:
            raise ValueError(f"Expected exactly one of {', '.join(f'`{kind}`' for kind in KINDS)}")


class Context(msgspec.Struct, frozen=True, omit_defaults=True):
    """The `earlier_feeds` and the `calibration` of a request. Only a model's run `has_large_results`."""

    earlier_feeds: list[Feeds] = []
    calibration: list[Feeds] = []
    has_large_results: bool = False


NO_CONTEXT = Context()


class StoredRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    """A request as it is stored. `graph` is a binary GraphDef."""

    graph: bytes
    outputs: tuple[str, ...]
    feeds: Feeds | None
    context: Context = NO_CONTEXT
    saved_model: SavedModel | None = None


class Answer(msgspec.Struct, frozen=True):
    """What came of asking a target. `chatter` is the tail of all else that it printed meanwhile.

    If it `ran` the graph too, there are `results`, or `kind` says how the run failed. A run that it has
    `declined` changes nothing else. `earlier_draws` are the random results of the run before.
    `by` and `run_by` name the parts of the importer that answered the two requests.

    A process may crash or hang `after` some requests, on a graph that a new process answers. If the same
    requests bring that about again, `deadly` has them all. After a mere stall, the new process's answer
    `is_second_try`. `file` is the source file of a crash, and `line` its line there, or 0. A line changes
    between builds, so nothing that outlasts a run may be identified by it. `varying` are the places of those
    words of the message that change when the graph is asked again.
    """

    kind: Literal["tensors", "rejected", "unsupported", "crash", "timeout"]
    tensors: dict[str, Tensor] = {}
    message: str = ""
    chatter: str = ""
    results: dict[str, Array] = {}
    ran: bool = False
    declined: str | None = None
    earlier_draws: dict[str, Array] = {}
    after: int = 0
    deadly: list[StoredRequest] = []
    is_second_try: bool = False
    by: str = ""
    run_by: str = ""
    is_quoted: bool = True
    file: str = ""
    line: int = 0
    varying: tuple[int, ...] = ()
    coverage: frozenset[str] | UnsetType = UNSET
    warning: str | UnsetType = UNSET

    @property
    def reached(self) -> frozenset[str]:
        """`coverage` is unset where there is none, so that no stored file has it."""
        return self.coverage or frozenset()

    @property
    def was_asked_to_run(self) -> bool:
        return self.ran or self.declined is not None

    def but(self, **changes: Any) -> "Answer":
        return msgspec.structs.replace(self, **changes)

    def then(self, run: "Answer") -> "Answer":
        coverage = self.reached | run.reached or UNSET
        if run.kind == "unsupported":
            return self.but(declined=run.message, is_quoted=run.is_quoted, coverage=coverage)
        both = run.but(tensors=self.tensors, ran=True, by=self.by, run_by=run.by, coverage=coverage)
        return both.but(is_second_try=self.is_second_try or run.is_second_try, warning=self.warning)


def read_handshake(line: dict[str, Any]) -> Handshake:
    welcome = _validated(line, Welcome, EXAMPLE_HANDSHAKE)
    name, version = _printable(welcome.name), _printable(welcome.version)
    return Handshake(name, version, *msgspec.structs.astuple(welcome)[2:-1])


def read_answer(line: dict[str, Any], outputs: list[str], output: str, is_run: bool = False) -> Answer:
    field, example = ("results", EXAMPLE_RESULTS) if is_run else ("tensors", EXAMPLE_REPLY)
    if is_run and (flaw := describe_malformed_result(line.get("results"))):
        line = {key: value for key, value in line.items() if key != "results"}
        line |= {"error": flaw, "quoted": False}
    reply = _validated(line, Reply, example)
    answer = Answer("tensors", chatter=output, by=_printable(reply.by), is_quoted=reply.quoted)
    answer = answer.but(coverage=frozenset(_printable(str(item)) for item in reply.coverage) or UNSET)
    if reply.tensors is not UNSET or reply.results is not UNSET:
        if (given := getattr(reply, field)) is UNSET:
            request = f"a request {'with' if is_run else 'without'} `feeds`"
            raise _protocol_error(f"Expected `{field}` in reply to {request}\nA valid reply: {example}", line)
        if missing := [name for name in outputs if name not in given]:
            raise _protocol_error(
                f"Expected `{field}` to cover the outputs, but it lacks {', '.join(missing)}", line
            )
        if is_run:
            return answer.but(results={name: given[name] for name in outputs})
        return answer.but(tensors=given, warning=_printable(reply.warning) or UNSET)
    if reply.rejected is not UNSET:
        return answer.but(kind="rejected", message=_printable(reply.rejected))
    if reply.unsupported is not UNSET:
        return answer.but(kind="unsupported", message=_printable(reply.unsupported))
    return answer.but(kind="crash", message=_printable(str(reply.error)))


def json_schema() -> dict[str, Any]:
    one_kind = msgspec.Meta(extra_json_schema={"oneOf": [{"required": [kind]} for kind in KINDS]})
    messages, definitions = msgspec.json.schema_components(
        [Greeting, Welcome, Request, Annotated[Reply, one_kind]], ref_template="#/$defs/{name}"
    )
    greeting, welcome, request, reply = messages
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A line that a target writes, in version 1 of the shapesmith protocol",
        "anyOf": [welcome, reply],
        "$defs": {
            "ToTarget": {"description": "A line that a target reads.", "anyOf": [greeting, request]},
            **definitions,
        },
    }


def _validated(line: dict[str, Any], schema: type[Message], example: str) -> Message:
    try:
        return msgspec.convert(line, schema)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _protocol_error(f"{error}\nA valid reply: {example}", line) from None


def _protocol_error(expectation: str, line: dict[str, Any]) -> UsageError:
    return UsageError(f"The target broke the protocol. {expectation}\nIts reply: {json.dumps(line):.1000}")


def _printable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no report could be written with."""
    return text.encode(errors="replace").decode()


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
