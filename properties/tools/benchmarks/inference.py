"""Compares the time and memory of the reference with TensorFlow's, or with another checkout's."""

import gc
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple

import typer
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_FLOAT

from shapesmith import reference
from shapesmith.reference import import_graph, infer, load

_APPLICATIONS = ("MobileNetV2", "ResNet50", "EfficientNetB0")
_COMMAND = "from shapesmith.properties.cli.main import main; main()"
_TENSORFLOW_SCRIPT = """
import sys, tensorflow as tf
with tf.Graph().as_default() as graph:
    tf.import_graph_def(tf.compat.v1.GraphDef.FromString(open(sys.argv[1], "rb").read()), name="")
for operation in graph.get_operations():
    for tensor in operation.outputs:
        print(tensor.name, operation.type, tensor.dtype.name, tensor.shape)
"""
# Prints the best times of ten passes by the reference of the package `shapesmith` in the given folder.
_CHECKOUT_SCRIPT = """
import sys, time
sys.path.insert(0, sys.argv[1])
from shapesmith import reference
assert reference.__file__.startswith(sys.argv[1])
graph_def, costs = reference.load(sys.argv[2]), []
for _ in range(10):
    wall, cpu = time.perf_counter(), time.process_time()
    [tensor.shape.as_list() for tensor in reference.infer(reference.import_graph(graph_def)).values()]
    costs.append((time.perf_counter() - wall, time.process_time() - cpu))
print(*map(min, zip(*costs)))
"""
# Measures a child process. A child inherits its parent's peak memory, so this small script starts it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
quiet = subprocess.DEVNULL
subprocess.run([sys.executable, *sys.argv[1:]], stdout=quiet, stderr=quiet, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    """Seconds by the clock, seconds of CPU time, and the peak memory if it was measured."""

    wall: float
    cpu: float
    peak_bytes: float = 0


def import_tensorflow() -> Any:
    """Import and return TensorFlow, with oneDNN's kernels turned off as they are in the oracle."""
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    import tensorflow

    return tensorflow


def freeze(model: Any) -> Any:
    """Return a Keras model as a GraphDef with constant weights, whose input `x` has an unknown batch."""
    tf = import_tensorflow()
    from shapesmith.properties.oracle import internals

    spec = tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype, "x")
    function = tf.function(lambda x: model(x, training=False), autograph=False).get_concrete_function(spec)
    return internals.frozen_function(function).graph.as_graph_def()


def strip_output_shapes(graph_def: Any) -> None:
    for nodes in graph_def.node, *(function.node_def for function in graph_def.library.function):
        for node in nodes:
            node.attr.pop("_output_shapes", None)


def static_shapes(graph_def: Any) -> dict[str, tuple[str, list[int | None] | None]]:
    """Return the dtype and shape that `tf.import_graph_def` gives each tensor."""
    tf = import_tensorflow()
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    tensors = (tensor for operation in graph.get_operations() for tensor in operation.outputs)
    return {
        t.name: (t.dtype.base_dtype.name, None if t.shape.rank is None else t.shape.as_list())
        for t in tensors
    }


def _reference_shapes(graph_def: Any) -> object:
    return {name: (t.dtype, t.shape.as_list()) for name, t in infer(import_graph(graph_def)).items()}


def _in_process(job: Callable[[Any], object], graph_def: Any) -> Cost:
    """Measure `job(graph_def)` in this process."""
    gc.collect()
    wall, cpu = time.perf_counter(), time.process_time()
    job(graph_def)
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)


def _in_new_process(script: str, *arguments: object) -> Cost:
    """Measure a Python script in a new interpreter, including its start-up and its peak memory."""
    command = [sys.executable, "-c", _MEASURE, "-c", script, *map(str, arguments)]
    wall, cpu, peak = map(float, subprocess.check_output(command).split())
    return Cost(wall, cpu, peak * _RSS_UNIT)


def _in_checkout(checkout: Path, model: Path) -> Cost:
    """Measure how long the reference of `checkout` takes to import `model` and infer its shapes."""
    with TemporaryDirectory() as folder:
        Path(folder, "shapesmith").symlink_to(checkout.resolve())
        command = [sys.executable, "-c", _CHECKOUT_SCRIPT, folder, str(model)]
        return Cost(*map(float, subprocess.check_output(command).split()))


def _compare(ours: Callable[[], Cost], theirs: Callable[[], Cost], rounds: int) -> tuple[Cost, Cost, str]:
    """Call both measurements `rounds` times, and return their median costs and a text with the ratios.

    The two alternate, so that a busy machine slows both alike.
    """
    sides = zip(*((ours(), theirs()) for _ in range(rounds)), strict=True)
    a, b = (Cost(*map(median, zip(*costs, strict=True))) for costs in sides)
    return a, b, f"{b.cpu / a.cpu:.2f}x by CPU time, {b.wall / a.wall:.2f}x by the clock"


def _report_warm(name: str, graph_def: Any, rounds: int, against: Path | None, path: Path) -> None:
    """Print the reference's CPU time per node without start-up, beside TensorFlow's.

    With `against`, the comparison is with that checkout's reference, and the graph is written to `path` for
    it. Each side is measured `rounds` times.
    """
    if against:
        path.write_bytes(graph_def.SerializeToString())
        sides = [partial(_in_checkout, each, path) for each in (Path(reference.__file__).parents[1], against)]
    else:
        sides = [partial(_in_process, job, graph_def) for job in (_reference_shapes, static_shapes)]
    ours, theirs, ratio = _compare(sides[0], sides[1], rounds)
    nodes = len(graph_def.node)
    a, b = (cost.cpu / nodes * 1e6 for cost in (ours, theirs))
    print(f"{name}, {nodes} nodes: {a:.0f} against {b:.0f} µs a node; {ratio}")


def _report_cold_start(name: str, path: Path, rounds: int) -> None:
    """Print the time of a whole `shapesmith infer`, beside a script that does the same with TensorFlow."""
    ours, theirs, ratio = _compare(
        lambda: _in_new_process(_COMMAND, "infer", path),
        lambda: _in_new_process(_TENSORFLOW_SCRIPT, path),
        rounds,
    )
    print(f"{name} from a cold start: {ours.cpu:.2f} against {theirs.cpu:.2f} s; {ratio}")


def _chain_graph(length: int) -> Any:
    graph_def = GraphDef()
    shape = {"dim": [{"size": -1}, {"size": 8}]}
    graph_def.node.add(
        name="n0", op="Placeholder", attr={"dtype": {"type": DT_FLOAT}, "shape": {"shape": shape}}
    )
    for i in range(1, length):
        op, inputs = ("Relu", [f"n{i - 1}"]) if i % 2 else ("AddV2", [f"n{i - 1}", "n0"])
        graph_def.node.add(name=f"n{i}", op=op, input=inputs).attr["T"].type = DT_FLOAT
    return graph_def


def _weights_graph(megabytes: int) -> Any:
    graph_def = GraphDef()
    tensor = {
        "dtype": DT_FLOAT,
        "tensor_shape": {"dim": [{"size": 2_500_000}]},
        "tensor_content": bytes(10**7),
    }
    for i in range(megabytes // 10):
        graph_def.node.add(
            name=f"w{i}", op="Const", attr={"dtype": {"type": DT_FLOAT}, "value": {"tensor": tensor}}
        )
    return graph_def


def _start_up_cost(path: Path) -> Cost:
    """Measure `shapesmith infer` on a graph of two nodes, which is written to `path`."""
    path.write_bytes(_chain_graph(2).SerializeToString())
    return _in_new_process(_COMMAND, "infer", path)


def _report_text_format(path: Path) -> None:
    """Print the time and memory that it takes to read weights in text format. `path` is a scratch file."""
    start_up, rng = _start_up_cost(path), random.Random(0)
    forms: dict[str, tuple[int, Any]] = {
        "tensor_content": (2_000_000, rng.randbytes(8_000_000)),
        "float_val": (300_000, [rng.random() for _ in range(300_000)]),
    }
    for field, (count, weights) in forms.items():
        tensor = {"dtype": DT_FLOAT, "tensor_shape": {"dim": [{"size": count}]}, field: weights}
        attrs = {"dtype": {"type": DT_FLOAT}, "value": {"tensor": tensor}}
        graph_def = GraphDef(node=[{"name": "w", "op": "Const", "attr": attrs}])
        size = path.write_bytes(text_format.MessageToBytes(graph_def))
        cost = _in_new_process(_COMMAND, "infer", path)
        print(
            f"{size / 1e6:.0f} MB of text with weights in {field}, beyond start-up: "
            f"{cost.cpu - start_up.cpu:.1f} s, "
            f"and {(cost.peak_bytes - start_up.peak_bytes) / size:.1f} times the file in memory"
        )


def _report_scaling(path: Path) -> None:
    """Print how time and memory grow with the number of nodes, and memory with the size of the weights.

    `path` is a scratch file for the graphs.
    """
    start_up = _start_up_cost(path)
    for length in 10**4, 10**5, 10**6:
        path.write_bytes(_chain_graph(length).SerializeToString())
        cost = _in_new_process(_COMMAND, "infer", path)
        micros, size = (
            (cost.cpu - start_up.cpu) / length * 1e6,
            (cost.peak_bytes - start_up.peak_bytes) / length,
        )
        print(f"A chain of {length:,} nodes, beyond start-up: {micros:.0f} µs and {size:.0f} bytes a node")
    file_bytes = path.write_bytes(_weights_graph(500).SerializeToString())
    peak = _in_new_process(_COMMAND, "infer", path).peak_bytes
    print(f"A model of {file_bytes / 1e6:.0f} MB: peak memory {peak / file_bytes:.2f} times the file")


def _graphs(models: list[Path]) -> dict[str, Any]:
    """Return the given models by name or, if there are none, three frozen Keras applications."""
    tf = import_tensorflow()
    given = {str(path): tf.compat.v1.GraphDef.FromString(load(path).SerializeToString()) for path in models}
    return given or {
        name: freeze(getattr(tf.keras.applications, name)(weights=None)) for name in _APPLICATIONS
    }


def main(
    models: Annotated[
        list[Path] | None, typer.Argument(help="Graphs to use instead of three Keras applications.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 5,
    against: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Only compare with this checkout's reference."),
    ] = None,
    text: Annotated[bool, typer.Option("--text", help="Only measure graphs in text form.")] = False,
) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.pb")
        if text:
            _report_text_format(path)
            return
        graphs = _graphs(models or [])
        for name, graph_def in graphs.items():
            strip_output_shapes(graph_def)
            _report_warm(name, graph_def, rounds, against, path)
        if not against:
            name = next(iter(graphs))
            path.write_bytes(graphs[name].SerializeToString())
            _report_cold_start(name, path, rounds)
            _report_scaling(path)


if __name__ == "__main__":
    typer.run(main)
