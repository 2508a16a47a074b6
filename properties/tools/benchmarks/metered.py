"""A bundled adapter, with a log of the CPU time that its start and each of its answers take.

It runs in the importer's environment, and so needs only the standard library.
"""

import os
import sys
import time
from pathlib import Path
from typing import Any

_adapter = sys.modules["__main__"].load(f".{os.environ['METERED_ADAPTER']}")
_log = os.open(os.environ["METERED_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
os.write(_log, f"start\t\t{time.process_time()}\n".encode())

HANDSHAKE = _adapter.HANDSHAKE


def answer(request: dict[str, Any]) -> Any:
    shapes = [feed.shape for feed in request["feeds"].values()] if "feeds" in request else None
    question = request["outputs"], shapes, len(request.get("earlier_feeds", ())), "saved_model" in request
    began = time.process_time()
    try:
        return _adapter.answer(request)
    finally:
        os.write(_log, f"{Path(request['graph']).name}\t{question}\t{time.process_time() - began}\n".encode())
