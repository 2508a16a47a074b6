"""A `py:` target that wraps a bundled adapter, and logs the CPU time of its start and of each answer.

`METERED_ADAPTER` names the adapter and `METERED_LOG` the log file. This module runs in the importer's
environment, so it uses only the standard library.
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
    """Return the adapter's reply, and log the graph's file name, what was asked, and the CPU seconds."""
    shapes = [feed.shape for feed in request["feeds"].values()] if "feeds" in request else None
    question = request["outputs"], shapes, len(request.get("earlier_feeds", ())), "saved_model" in request
    began = time.process_time()
    try:
        return _adapter.answer(request)
    finally:
        os.write(_log, f"{Path(request['graph']).name}\t{question}\t{time.process_time() - began}\n".encode())
