"""The main loop of a `cmd:` adapter, to be translated into your importer's language."""

import json
import sys

from my_adapter import HANDSHAKE, answer

sys.stdin.readline()  # the greeting
print(json.dumps({"protocol": 1, **HANDSHAKE}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    try:
        reply = answer(request)
    except Exception as error:  # The importer did not mean to raise this one.
        reply = {"error": f"{type(error).__name__}: {error}"}
    print("\n" + json.dumps({"id": request["id"], **reply}), flush=True)
