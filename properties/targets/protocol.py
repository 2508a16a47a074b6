"""The messages that pass between shapesmith and a target. Run this module to print their JSON Schema."""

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
    """The first line that a target reads. `options` holds the settings that the user chose with --option."""

    protocol: Literal[1]
    options: dict[str, str] = {}


class Handshake(msgspec.Struct, frozen=True):
    """What a target says about itself when it starts.

    - `ops` lists the ops that the importer takes. None means all ops.
    - `without` lists the features that the target must not be asked about.
    - `partial_ops` lists those `ops` that the importer takes only in some patterns. They need no evidence.
    - `runs` says that the target executes graphs too. The results are judged by its `precision`.
    - `options` holds all settings that are in force, defaults included.
    - `sources` lists the paths whose lines the target reports as coverage.
    - `saved_models` says that the target converts the `saved_model` of a request that has one.
    - `state` says that the target can call one loaded model several times in a row.
    - `concurrent` says that several copies of the target can run on one machine at a time.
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
    """The handshake: a target's reply to the greeting, in which it says what it can be asked.

    `ops` lists the ops that the importer takes, and null means all ops. `without` lists the features that
    must not be generated.
    """

    protocol: Literal[1]


class Signature(msgspec.Struct, frozen=True):
    """One signature of the SavedModel in `folder`.

    `inputs` and `outputs` map the signature's names to the names of the tensors in the request.
    """

    folder: str
    tags: list[str]
    signature: str
    inputs: dict[str, str]
    outputs: dict[str, str]


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """A request for the shapes of `outputs` in the binary GraphDef at the path `graph`.

    A request with `feeds` asks for the values of `outputs` instead. Each such execution begins with a newly
    loaded model, which is first called with each of the `earlier_feeds`. `calibration` holds the feeds from
    which an importer that computes in int8 takes its ranges.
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
    """A target's reply to the request with the same `id`.

    A reply has exactly one of `tensors`, `results`, `rejected`, `unsupported` and `error`. `tensors` or
    `results` must cover the request's outputs.

    `by` names the part of the importer that answers, such as "ONNX Runtime". `quoted` is false if the adapter
    has worded the message, and not the importer. `coverage` names what this graph has reached in the
    importer. A `warning` beside `tensors` reports an internal failure after which the importer carried on.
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
    """What goes with a request apart from its case and its feeds.

    `earlier_feeds` and `calibration` are as in Request. `has_large_results` raises the limit on the size of a
    result, which only a user's model needs.
    """

    earlier_feeds: list[Feeds] = []
    calibration: list[Feeds] = []
    has_large_results: bool = False


NO_CONTEXT = Context()


class StoredRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    """A request in the form in which a finding stores it. `graph` is a binary GraphDef, and not a path."""

    graph: bytes
    outputs: tuple[str, ...]
    feeds: Feeds | None
    context: Context = NO_CONTEXT
    saved_model: SavedModel | None = None


class Answer(msgspec.Struct, frozen=True):
    """The outcome of asking a target about one case: its reply, a crash or a timeout.

    - `chatter` is the tail of the target's other output during the request.
    - `ran` says that the target was also asked to execute the graph, and did not decline. Then either there
      are `results`, or `kind` says how the execution failed.
    - `declined` is the target's message if it declined the execution. The answer about the shapes stands.
    - `earlier_draws` holds the results of random ops in the execution before this one.
    - `by` and `run_by` name the parts of the importer that answered for the shapes and for the execution.
    - `after` is the number of earlier requests that a process had served when it crashed or hung on a graph
      that a new process answers.
    - `deadly` is the crashing sequence: the last few requests, if they repeat that failure in a new process.
    - `is_second_try` says that the first process merely stalled or was killed, and a new process answered.
    - `file` and `line` locate a crash in the importer's source, and are "" and 0 if that is unknown. Lines
      change between builds, so nothing that outlasts a run may be identified by `line`.
    - `varying` holds the positions of the words in `message` that change when the graph is asked again.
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
        """The coverage items that the target reported, or an empty set if it reported none."""
        return self.coverage or frozenset()

    @property
    def was_asked_to_run(self) -> bool:
        return self.ran or self.declined is not None

    def but(self, **changes: Any) -> "Answer":
        """Return a copy with these fields changed."""
        return msgspec.structs.replace(self, **changes)

    def then(self, run: "Answer") -> "Answer":
        """Return this answer about the shapes combined with `run`, the answer to the execution after it.

        The result has the `kind` of `run`, unless the target declined the execution. Then the answer about
        the shapes stands, with the target's message in `declined`.
        """
        coverage = (self.reached | run.reached) or UNSET
        if run.kind == "unsupported":
            return self.but(declined=run.message, is_quoted=run.is_quoted, coverage=coverage)
        both = run.but(tensors=self.tensors, ran=True, by=self.by, run_by=run.by, coverage=coverage)
        return both.but(is_second_try=self.is_second_try or run.is_second_try, warning=self.warning)


def read_handshake(line: dict[str, Any]) -> Handshake:
    """Return the Handshake in a target's first reply. Raises UsageError if the reply breaks the protocol."""
    welcome = _validated(line, Welcome, EXAMPLE_HANDSHAKE)
    name, version = _printable(welcome.name), _printable(welcome.version)
    return Handshake(name, version, *msgspec.structs.astuple(welcome)[2:-1])


def read_answer(line: dict[str, Any], outputs: list[str], output: str, is_run: bool = False) -> Answer:
    """Return the Answer in a target's reply, `line`. Raises UsageError if the reply breaks the protocol.

    `outputs` names the requested tensors, `output` is what else the target printed, and `is_run` says that
    the request had feeds. An `error` reply becomes a crash, and so does a result that is no valid tensor by
    the importer's fault.
    """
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
    """Return a target's reply as the type `schema`, or raise a UsageError that shows a valid `example`."""
    try:
        return msgspec.convert(line, schema)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _protocol_error(f"{error}\nA valid reply: {example}", line) from None


def _protocol_error(expectation: str, line: dict[str, Any]) -> UsageError:
    return UsageError(f"The target broke the protocol. {expectation}\nIts reply: {json.dumps(line):.1000}")


def _printable(text: str) -> str:
    """Replace the lone surrogates in a text. JSON can spell them, but no report could be written with one."""
    return text.encode(errors="replace").decode()


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
