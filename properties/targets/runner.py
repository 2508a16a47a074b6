"""Serves a Python function over the protocol: `python runner.py MODULE FUNCTION`.

It is started by path and needs only the standard library, so that it runs in any environment.
A MODULE that begins with a dot is a bundled adapter.
"""

from __future__ import annotations

import faulthandler
import importlib
import json
import operator
import os
import resource
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

HERE = Path(__file__).resolve().parent


def main(module_name: str, function_name: str) -> None:
    requests, replies = take_over_standard_streams()
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # reducing one crash would dump hundreds of cores
    try:
        module = load(module_name)
        function = getattr(module, function_name)
        handshake = {"protocol": 1, "name": module_name, "version": "unknown"}
        handshake.update(getattr(module, "HANDSHAKE", {}))
    except Exception as error:
        sys.exit(explain(error))
    for line in requests:
        request = json.loads(line)
        if "protocol" in request:
            reply = encode({"protocol": handshake["protocol"]}, handshake)
        else:
            reply = encode({"id": request["id"]}, call(function, request))
        print(f"\n{reply}", file=replies, flush=True)


def take_over_standard_streams() -> tuple[TextIO, TextIO]:
    """Keep both pipes to ourselves: what the importer prints, even from C, goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def load(name: str) -> ModuleType:
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != HERE]
    if not name.startswith("."):
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(name)
    # As members of a package, the adapters do not shadow the importers that they are named after.
    package = sys.modules["shapesmith_adapters"] = ModuleType("shapesmith_adapters")
    package.__path__ = [str(HERE / "adapters")]
    return importlib.import_module(name, package.__name__)


def call(function: Callable[[Any], object], request: object) -> object:
    try:
        return function(request)
    except Exception as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}


def encode(header: dict[str, Any], body: Any) -> str:
    """What is no JSON object is sent as a reply that breaks the schema: the adapter's fault, not a crash."""
    try:
        return json.dumps({**body, **header}, default=operator.index)  # NumPy's integers are welcome
    except (TypeError, ValueError):
        return json.dumps({**header, "not a JSON object": repr(body)})


def explain(error: Exception) -> str:
    """One line, with the place if that is in the adapter or its imports."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    ours = frame.filename == __file__ or frame.filename.startswith("<")
    place = "" if ours else f" ({frame.filename}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"


if __name__ == "__main__":
    main(*sys.argv[1:])
