"""An adapter for mini_importer. Its target is py:my_adapter:answer."""

import mini_importer

HANDSHAKE = {"name": "mini", "version": "1", "ops": ["MatMul", "Relu"], "without": ["unknown-rank"]}


def answer(request: dict) -> dict:
    try:
        shapes = mini_importer.load(request["graph"])  # the path of a binary GraphDef
    except mini_importer.InvalidGraph as error:
        return {"rejected": str(error)}
    except NotImplementedError as error:
        return {"unsupported": str(error)}
    tensors = {}
    for name in request["outputs"]:  # such as "matmul:0"
        dims = shapes[name.removesuffix(":0")]
        tensors[name] = {"shape": [None if dim == -1 else dim for dim in dims]}
    return {"tensors": tensors}
