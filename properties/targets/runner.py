"""Serves a Python function over the protocol: `python runner.py MODULE FUNCTION [FLAG...]`.

This script is started by its path and needs only the standard library, so that it runs in any environment. A
function that executes graphs needs NumPy too, for its feeds and results, and --cover needs coverage.py. A
MODULE that begins with a dot is a bundled adapter. The flags are --fork, --cover=PACKAGE and --installed.
"""

from __future__ import annotations

import base64
import faulthandler
import gc
import importlib
import importlib.util
import json
import operator
import os
import resource
import sys
import traceback
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec, PathFinder
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

HERE = Path(__file__).resolve().parent


def main(module_name: str, function_name: str, *flags: str) -> None:
    requests, replies = take_over_standard_streams()
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # reducing one crash would dump hundreds of cores
    # Collecting garbage takes a third of the time in which TensorFlow loads, and finds next to nothing.
    gc.disable()
    try:
        module = load(module_name, "--installed" in flags)
        function = getattr(module, function_name)
        greeting = requests.readline()
        handshake: dict[str, Any] = {"protocol": 1, "name": module_name, "version": "unknown"}
        handshake.update(declared_handshake(module, json.loads(greeting).get("options", {})))
        if packages := [flag.partition("=")[2] for flag in flags if flag.startswith("--cover=")]:
            handshake["sources"] = sources = list(map(source_path, packages))
            function = with_line_coverage(function, sources)
    except Exception as error:
        sys.exit(describe_startup_error(error))
    gc.freeze()  # Otherwise each full collection would walk all that was imported.
    gc.enable()
    if handshake.get("runs") and not importlib.util.find_spec("numpy"):
        sys.exit(f"A function that runs graphs is fed NumPy arrays, but {sys.executable} has no NumPy.")
    server = serve_from_forks if "--fork" in flags and can_fork() else serve
    server(function, handshake, chain([greeting], requests), replies)


def declared_handshake(module: ModuleType, chosen: dict[str, str]) -> dict[str, Any]:
    """Return the handshake that an adapter's module declares, with the user's `chosen` options filled in.

    The module's HANDSHAKE is a dict, or a function of the chosen options that returns one. Its `options` give
    the defaults. A module without a HANDSHAKE gives an empty dict.
    """
    stated = getattr(module, "HANDSHAKE", {})
    handshake = dict(stated(chosen) if callable(stated) else stated)
    if "options" in handshake:
        handshake["options"] = {
            name: chosen.get(name, default) for name, default in handshake["options"].items()
        }
    return handshake


def source_path(package: str) -> str:
    """Return the folder or the file that holds a package's Python source. Exit if there is none."""
    spec = importlib.util.find_spec(package)
    path = next(iter(spec.submodule_search_locations or [spec.origin or ""])) if spec else ""
    if not path or not (Path(path).is_dir() or path.endswith(".py")):
        sys.exit(f"--cover names {package}, of which {sys.executable} has no Python source.")
    return str(Path(path).resolve())


def with_line_coverage(function: Callable[[Any], object], sources: list[str]) -> Callable[[Any], object]:
    """Return `function` wrapped so that each reply's `coverage` lists the lines that ran.

    `sources` are the paths of the folders and files to measure. A line is written as `mytool/conv.py:88`.
    """
    if not importlib.util.find_spec("coverage"):
        sys.exit(f"--cover needs coverage.py where the target runs: {sys.executable} -m pip install coverage")
    import coverage

    patterns = [f"{path}/*" if Path(path).is_dir() else path for path in sources]
    tracer = coverage.Coverage(data_file=None, config_file=False, include=patterns)
    tracer.set_option("run:disable_warnings", ["no-data-collected"])

    def covered(request: object) -> object:
        tracer.start()
        body = call(function, request)
        tracer.stop()
        data, lines = tracer.get_data(), list[str]()
        for file in (files := data.measured_files()):
            root = next(Path(path).parent for path in sources if Path(file).is_relative_to(path))
            name = Path(file).relative_to(root).as_posix()
            lines += [f"{name}:{line}" for line in data.lines(file) or ()]
        if files:
            data.purge_files(files)
        return {**body, "coverage": [*body.get("coverage", ()), *lines]} if isinstance(body, dict) else body

    return covered


def serve(
    function: Callable[[Any], object], handshake: dict[str, Any], lines: Iterable[str], replies: TextIO
) -> None:
    """Reply to each line: to a greeting with the handshake, and to a request with what `function` returns."""
    for line in lines:
        request = json.loads(line)
        if "protocol" in request:
            reply = encode({"protocol": handshake["protocol"]}, handshake)
        else:
            if "options" in handshake:
                request["options"] = dict(handshake["options"])
            if "feeds" in request:
                request["feeds"] = to_arrays(request["feeds"])
            for field in request.keys() & {"earlier_feeds", "calibration"}:
                request[field] = list(map(to_arrays, request[field]))
            most_elements = 1 << 25 if request.pop("shapesmith_large_results", False) else 1 << 21
            reply = encode(
                {"id": request["id"]}, with_encoded_results(call(function, request), most_elements)
            )
        print(f"\n{reply}", file=replies, flush=True)


def can_fork() -> bool:
    """True if this process is known to have no other threads and no children.

    A fork would lose the importer's threads, and share its child processes.
    """
    if not (tasks := Path("/proc/self/task")).is_dir():
        return False
    if not (probe := os.fork()):  # NumPy's threads end at a fork, and are started again when needed.
        os._exit(0)
    os.waitpid(probe, 0)
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return len(list(tasks.iterdir())) == 1
    return False


def serve_from_forks(
    function: Callable[[Any], object], handshake: dict[str, Any], lines: Iterable[str], replies: TextIO
) -> None:
    """Answer the requests in `lines` from a new fork after each greeting, and report when a fork ends.

    A crash then kills only the fork, so the importer need not be imported again.
    """
    # Any other line was meant for a fork that has ended.
    for greeting in (line for line in lines if line.startswith('{"protocol"')):
        if fork := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            print(f"\n{json.dumps({'shapesmith_fork_ended': status})}", file=replies, flush=True)
            continue
        status = 1
        try:
            if "numpy.random" in sys.modules:
                sys.modules["numpy.random"].seed()
            serve(function, {**handshake, "shapesmith_fork": os.getpid()}, chain([greeting], lines), replies)
            status = 0
        except SystemExit as exit_request:
            status = (
                exit_request.code
                if isinstance(exit_request.code, int)
                else int(exit_request.code is not None)
            )
        finally:
            os._exit(status)  # The importer's exit handlers must run only in the parent.


def take_over_standard_streams() -> tuple[TextIO, TextIO]:
    """Return private copies of standard input and output, for the requests and the replies.

    From then on, whatever the importer prints, even from C, goes to standard error.
    """
    requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


class AdapterFinder:
    """Finds the adapter and the modules beside it in the current folder, but no other package."""

    def __init__(self, adapter: str) -> None:
        self._adapter, self._folder = adapter.partition(".")[0], str(Path.cwd())

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = None if path else PathFinder.find_spec(name, [self._folder])
        return spec if spec and (name == self._adapter or not spec.submodule_search_locations) else None


def load(name: str, is_installed: bool = False) -> ModuleType:
    """Import an adapter's module: a bundled one if `name` begins with a dot, and otherwise the user's.

    The user's module is looked for in the current folder first. But `is_installed` says that the installed
    importer is under test. A checkout in the current folder must not hide it, so that folder then comes last.
    """
    unwanted = {HERE}
    if is_installed:
        inherited = (Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep))
        unwanted.update(entry for entry in inherited if entry.is_relative_to(Path.cwd()))
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() not in unwanted]
    if not name.startswith("."):
        if is_installed:
            sys.meta_path.append(AdapterFinder(name))
        else:
            sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(name)
    # As members of a package, the adapters do not shadow the importers that they are named after.
    package = sys.modules["shapesmith_adapters"] = ModuleType("shapesmith_adapters")
    package.__path__ = [str(HERE / "adapters")]
    return importlib.import_module(name, package.__name__)


def call(function: Callable[[Any], object], request: object) -> object:
    """Return the function's reply to a request. An exception is printed, and becomes an `error` reply."""
    try:
        return function(request)
    except Exception as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}


def to_arrays(feeds: dict[str, Any]) -> dict[str, Any]:
    return {name: to_array(feed) for name, feed in feeds.items()}


def to_array(feed: dict[str, Any]) -> Any:
    """Decode one feed of the protocol into a NumPy array."""
    import numpy as np

    elements = np.frombuffer(base64.b64decode(feed["data"]), np.dtype(feed["dtype"]).newbyteorder("<"))
    return elements.astype(feed["dtype"]).reshape(feed["shape"])  # a copy, which the importer may write to


def with_encoded_results(body: object, most_elements: int) -> object:
    if not isinstance(body, dict) or not isinstance(results := body.get("results"), dict):
        return body
    return {**body, "results": {name: from_array(result, most_elements) for name, result in results.items()}}


def from_array(result: object, most_elements: int) -> object:
    """Encode one result as a dict of dtype, shape and base64 data. Above `most_elements`, the data is empty.

    A missing result and ragged rows are the importer's fault, and are sent as null. Anything else that holds
    no numbers is the adapter's fault, and is sent as text, which breaks the schema.
    """
    if result is None or isinstance(result, dict):  # A dict is encoded already.
        return result
    try:
        import numpy as np

        array = np.asarray(result)
        if array.dtype.kind not in "biufc":
            array = array.astype(np.float32, casting="safe")  # bfloat16 and its like
    except Exception as error:
        if isinstance(error, ValueError) and isinstance(result, (list, tuple)):
            return None
        return f"not an array of numbers: {result!r:.200}"
    is_too_large = array.size > most_elements  # Its shape is wrong, and its data would be slow to send.
    data = b"" if is_too_large else array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"dtype": array.dtype.name, "shape": array.shape, "data": base64.b64encode(data).decode()}


def encode(header: dict[str, Any], body: Any) -> str:
    """Return a reply as one line of JSON, with the fields of `body` and `header`.

    A body that is not a JSON object is the adapter's fault and not a crash of the importer, so it is sent as
    a reply that breaks the schema.
    """
    try:
        return json.dumps({**body, **header}, default=operator.index)  # NumPy's integers are welcome
    except (TypeError, ValueError):
        return json.dumps({**header, "not a JSON object": repr(body)})


def describe_startup_error(error: Exception) -> str:
    """Describe an exception in one line, with its file and line if it arose in the adapter or its imports."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    ours = frame.filename == __file__ or frame.filename.startswith("<")
    place = "" if ours else f" ({frame.filename}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"


if __name__ == "__main__":
    main(*sys.argv[1:])
