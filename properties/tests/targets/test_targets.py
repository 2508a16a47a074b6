"""Whatever a target does, the suite gets an answer or a clear message, and leaves nothing behind."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
import tomllib
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.targets import protocol, specs
from shapesmith.properties.targets import target as supervision
from shapesmith.properties.targets.target import Target

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[3]
in_a_checkout = pytest.mark.skipif(not (CHECKOUT / "docs").is_dir(), reason="needs the checkout")

WELCOME = '{"protocol": 1, "name": "fake", "version": "1"}'

# The "graph" is a script, which tells the fake how to misbehave.
FAKE_COMMAND = f"""
import json, os, signal, subprocess, sys, time
def reply(**body):
    print("\\n" + json.dumps({{"id": request["id"], **body}}), flush=True)
def fine():
    reply(tensors={{"y:0": {{"shape": [os.getpid()]}}}})
input()
print({WELCOME!r}, flush=True)
for line in sys.stdin:
    request = json.loads(line)
    exec(open(request["graph"]).read())
"""
FAKE_MODULE = """
import os, sys
HANDSHAKE = {"name": "mytool", "ops": ["Relu"], "without": ["huge"]}
def answer(request):
    return eval(open(request["graph"]).read())
"""


def command(script):
    return "cmd:" + shlex.join([sys.executable, "-S", "-c", script])


def ask(target, script, pace="full"):
    inputs = {"x:0": Tensor((1, None), "float32")}
    case = SimpleNamespace(
        serialized=script.encode(), graph_def=GraphDef(), inputs=inputs, outputs=["y:0"], saved_model=None
    )
    return target.ask(case, pace=pace)


def pid_of(target):
    return ask(target, "fine()").tensors["y:0"].shape[0]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@pytest.fixture
def fake():
    with Target(command(FAKE_COMMAND)) as target:
        yield target


@pytest.fixture
def function(tmp_path, monkeypatch):
    (tmp_path / "my_adapter.py").write_text(FAKE_MODULE)
    monkeypatch.chdir(tmp_path)
    with Target("py:my_adapter:answer") as target:
        yield target


def test_the_request_is_as_the_protocol_says(fake):
    request = json.loads(ask(fake, "reply(rejected=line)").message)
    assert Path(request.pop("graph")).is_absolute()
    assert request == {
        "id": 1,
        "inputs": {"x:0": {"dtype": "float32", "shape": [1, None]}},
        "outputs": ["y:0"],
    }


def test_a_crash_has_its_line_outside_its_message(fake):
    answer = ask(fake, "sys.exit('tool: /src/pad.cc:41: int f(): Assertion `false\\' failed.')")
    assert (answer.kind, answer.file, answer.line) == ("crash", "pad.cc", 41)
    assert "41" not in answer.message


def test_a_line_of_the_adapter_is_not_taken_for_the_importers(function):
    answer = ask(function, "answer(None)")
    assert (answer.kind, answer.file, answer.line) == ("crash", "", 0)


def test_every_kind_of_reply_is_understood(fake):
    answer = ask(
        fake, "reply(tensors={'y:0': {'dtype': 'int32', 'shape': [None, -1]}, 'z:1': {'shape': None}})"
    )
    assert answer.tensors == {"y:0": Tensor((None, -1), "int32"), "z:1": Tensor(None)}
    for key, kind in [("rejected", "rejected"), ("unsupported", "unsupported"), ("error", "crash")]:
        answer = ask(fake, f"reply({key}='why')")
        assert (answer.kind, answer.message) == (kind, "why")


@pytest.mark.parametrize(
    ("noise", "kept"),
    [
        ("print('no newline', end='')", "no newline"),
        ("print('warning', file=sys.stderr)", "warning"),
        ("print('{broken')", "{broken"),
        ("print('[1, 2]')", "[1, 2]"),
        ("""print('{"id": 99, "error": "stale"}')""", "stale"),
        (r"os.write(1, b'\xff\xfe bytes')", "bytes"),
        ("print('x' * 3_000_000 + 'flood')", "flood"),
        ("print('x' * 3_000_000 + 'flood', file=sys.stderr)", "flood"),
    ],
)
def test_other_output_is_kept_and_otherwise_ignored(fake, noise, kept):
    answer = ask(fake, f"{noise}; fine()")
    assert answer.kind == "tensors"
    assert kept in answer.chatter
    assert len(answer.chatter) < 5000
    assert ask(fake, "fine()").chatter == ""


@pytest.mark.parametrize(
    ("script", "expectation"),
    [
        ("reply()", "exactly one of"),
        ("reply(rejected='a', error='b')", "exactly one of"),
        ("reply(rejected=3)", "Expected `str`"),
        ("reply(tensors={})", "lacks y:0"),
        ("reply(tensors={'y:0': [1]})", "Expected `object`"),
        ("reply(tensors={'y:0': {'dtype': 'float32'}})", "missing required field `shape`"),
        ("reply(tensors={'y:0': {'shape': ['?']}})", r"Expected `int \| null`"),
    ],
)
def test_a_reply_that_breaks_the_schema_is_told_what_was_expected(fake, script, expectation):
    with pytest.raises(UsageError, match=expectation):
        ask(fake, script)


@pytest.mark.parametrize(
    ("script", "explanation"),
    [
        ("reply(id=str(request['id']), rejected='no')", '"id": 1, a number.* but got a string'),
        ("print(json.dumps({'rejected': 'no'}), flush=True)", "but got one without an id"),
        ("print(json.dumps({'id': 1, 'rejected': 'no'}, indent=1), flush=True)", "JSON over several lines"),
        ("print(json.dumps({'id': 1, 'rejected': 'no'}), end='', flush=True)", "no line break"),
        ("reply(rejected='no' * 20_000_000)", "at most 32 MiB"),
    ],
)
def test_a_malformed_reply_is_not_taken_for_a_hang(fake, monkeypatch, script, explanation):
    monkeypatch.setattr("shapesmith.properties.targets.process.SILENCE_SECONDS", 0.05)
    fake.timeout = 600
    with pytest.raises(UsageError, match=f"{explanation}.*\nIts reply: {{"):
        ask(fake, script)


@pytest.mark.parametrize(
    ("script", "pace", "requests"),
    [
        ("os._exit(3)", "known-crash", 1),
        ("os._exit(3)", "full", 2),
        ("os._exit(3)", "known-hang", 2),
        ("time.sleep(60)", "known-hang", 1),
    ],
)
def test_only_a_failure_that_is_known_needs_no_second_try_in_a_new_process(fake, script, pace, requests):
    pid_of(fake)
    assert ask(fake, script, pace).kind in ("crash", "timeout")
    assert fake.requests == 1 + requests


def test_a_known_hang_gets_the_short_timeout_at_once(fake):
    pid_of(fake)
    assert float(ask(fake, "time.sleep(60)", "known-hang").message.split()[3]) < fake.timeout


def test_a_log_that_looks_like_a_reply_does_no_harm(fake):
    assert ask(fake, "print(json.dumps({'error': 'retrying'}), flush=True); fine()").kind == "tensors"


@pytest.mark.parametrize(
    "script", ["time.sleep(60)", "print('garbage', flush=True)", "while True: print('.')", "os.close(1)"]
)
def test_a_target_that_never_replies_times_out_and_is_replaced(fake, script):
    first = pid_of(fake)
    full_timeout, fake.timeout = fake.timeout, 0.1
    assert ask(fake, script).kind == "timeout"
    assert not is_running(first)
    fake.timeout = full_timeout
    assert pid_of(fake) != first


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sys.exit(0)", "exited with status 0"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by SIGKILL"),
        ("subprocess.Popen(['sleep', '60']); os._exit(3)", "exited with status 3"),
    ],
)
def test_an_exit_is_a_crash_and_the_next_graph_gets_a_new_process(fake, script, cause):
    first = pid_of(fake)
    answer = ask(fake, f"print('last words', flush=True); {script}")
    assert (answer.kind, answer.message, answer.chatter) == ("crash", cause, "last words")
    assert pid_of(fake) != first
    assert not answer.after


def test_a_graph_is_not_blamed_for_what_an_earlier_one_did(fake):
    assert ask(fake, "fine(); fine = sys.exit").kind == "tensors"
    damaged = ask(fake, "fine()")
    assert (damaged.kind, damaged.after) == ("crash", 1)


@pytest.mark.parametrize(
    ("end", "expected"),
    [("sys.exit()", ("crash", 1, False)), ("os.kill(os.getpid(), 9)", ("tensors", 0, True))],
)
def test_a_crash_that_does_not_come_again_counts_unless_it_came_from_outside(fake, tmp_path, end, expected):
    pid_of(fake)
    mark = repr(str(tmp_path / "died"))
    answer = ask(fake, f"fine() if os.path.exists({mark}) else os.mkdir({mark}) or {end}")
    assert (answer.kind, answer.after, answer.is_second_try) == expected


def test_a_process_is_recycled(monkeypatch):
    monkeypatch.setattr(supervision, "RECYCLE_GRAPHS", 2)
    monkeypatch.setattr(supervision, "RECYCLE_STARTUPS", 0)
    with Target(command(FAKE_COMMAND)) as target:
        first, second, third = (pid_of(target) for _ in range(3))
        assert first == second != third
        assert not is_running(first)


@pytest.mark.parametrize(
    ("script", "explanation"),
    [
        ("raise SystemExit('no licence')", r"(?s)exited with status 1.*no licence"),
        ("""print('{"protocol": 2, "name": "a", "version": "1"}')""", r"\$\.protocol"),
        ("""print('{"protocol": 1, "name": "a"}')""", "missing required field `version`"),
        ("""print('{"protocol": 1, "name": "a", "version": "1", "ops": "Relu"}')""", r"\$\.ops"),
    ],
)
def test_a_failed_handshake_is_explained(script, explanation):
    with pytest.raises(UsageError, match=explanation):
        Target(command(script))


def test_a_handshake_that_never_comes_is_explained(monkeypatch):
    silent = specs.Launch(["sleep", "60"], startup_seconds=0)
    monkeypatch.setattr(supervision, "resolve", lambda *_: silent)
    with pytest.raises(UsageError, match="Does the target flush"):
        Target("silent", timeout=0.1)


@pytest.mark.parametrize(
    ("spec", "python", "explanation"),
    [
        ("openvion", None, "Choose reference, .*openvino"),
        ("py:module", None, "Expected py:MODULE:FUNCTION"),
        ("py:.mnn:answer", None, "Expected py:MODULE:FUNCTION"),
        ("py:no_such_module:answer", None, "No module named 'no_such_module'"),
        ("py:json:answer", None, "has no attribute 'answer'"),
        ("cmd:", None, "Expected a command line"),
        ("cmd:'open", None, "No closing quotation"),
        ("cmd:./no-such-program", None, "Cannot run ./no-such-program"),
        ("cmd:true", "python", "--python does not apply"),
        ("mnn", "./no-such-python", "Cannot run ./no-such-python"),
    ],
)
def test_a_target_that_cannot_be_started_is_explained(spec, python, explanation):
    with pytest.raises(UsageError, match=explanation):
        Target(spec, python=python)


@pytest.mark.parametrize("name", specs.IMPORTERS)
def test_a_missing_importer_gets_the_install_line(name, tmp_path):
    venv.create(tmp_path, symlinks=True)
    python = str(tmp_path / "bin" / "python")
    with pytest.raises(UsageError, match="ModuleNotFoundError") as failure:
        Target(name, python=python)
    assert shlex.join([python, "-m", "pip", "install", *specs.IMPORTERS[name]]) in str(failure.value)


def test_a_function_shakes_hands_and_keeps_its_prints_out_of_the_replies(function):
    assert function.handshake == protocol.Handshake("mytool", "unknown", ["Relu"], ["huge"])
    forgery = """os.write(1, b'{"id": 1, "error": "forged"}\\n')"""
    answer = ask(function, f"{forgery} and {{'tensors': {{'y:0': request['inputs']['x:0']}}}}")
    assert answer.tensors == {"y:0": Tensor((1, None), "float32")}
    assert "forged" in answer.chatter


def test_an_exception_in_a_function_is_a_crash(function):
    answer = ask(function, "1 / 0")
    assert (answer.kind, answer.message) == ("crash", "ZeroDivisionError: division by zero")
    assert "my_adapter.py" in answer.chatter


@pytest.mark.parametrize("result", ["None", "{'tensors': {'y:0': object()}}"])
def test_a_function_that_returns_no_json_object_breaks_the_protocol(function, result):
    with pytest.raises(UsageError, match="not a JSON object"):
        ask(function, result)


def test_closing_ends_all_descendants_and_removes_the_graphs(fake):
    script = (
        "reply(rejected=json.dumps([os.getpid(), subprocess.Popen(['sleep', '60']).pid, request['graph']]))"
    )
    child, grandchild, graph = json.loads(ask(fake, script).message)
    fake.close()
    assert eventually(lambda: not is_running(child) and not is_running(grandchild))
    assert not Path(graph).parent.exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_orphan_outlives_the_suite(stop, tmp_path):
    note = tmp_path / "note.json"
    hang = f"""
facts = [os.getpid(), subprocess.Popen(['sleep', '60']).pid, request['graph']]
print(json.dumps(facts), file=open({str(note)!r}, 'w'), flush=True)
time.sleep(60)
"""
    suite = f"""
import signal
from shapesmith.properties.targets.target import Target
signal.signal(signal.SIGINT, signal.default_int_handler)
from types import SimpleNamespace
empty = SimpleNamespace(node=[])
case = SimpleNamespace(serialized={hang.encode()!r}, graph_def=empty, inputs={{}}, outputs=[])
case.saved_model = None
Target({command(FAKE_COMMAND)!r}).ask(case)
"""
    with subprocess.Popen(
        [sys.executable, "-c", suite], stderr=subprocess.DEVNULL, process_group=0
    ) as parent:
        assert eventually(lambda: note.exists() and note.read_text().endswith("\n"))
        child, grandchild, graph = json.loads(note.read_text())
        assert is_running(child)
        assert is_running(grandchild)
        os.killpg(parent.pid, stop)
    assert eventually(
        lambda: not (is_running(child) or is_running(grandchild) or Path(graph).parent.exists())
    )


@in_a_checkout
def test_the_published_schema_is_current():
    published = json.loads((CHECKOUT / "docs" / "protocol.schema.json").read_text())
    assert published == protocol.json_schema(), f"python -m {protocol.__name__} > docs/protocol.schema.json"


@in_a_checkout
def test_the_extras_install_what_the_install_lines_do():
    extras = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for name, needs in specs.IMPORTERS.items():
        assert extras[name] == [need for need in needs if need != "tensorflow"]


def test_one_very_slow_reply_lengthens_the_short_timeout_for_a_case_but_not_during_reduction():
    with Target("reference") as target:
        target._reply_seconds.extend([0.1] * 400 + [1.5])
        target._slowest_reply = 1.5
        assert (target._timeout_for(True, "reducing"), target._timeout_for(True, "short")) == (1, 15)
