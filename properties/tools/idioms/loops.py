"""Lines for loops, in every pair of how they end, what they carry, what they collect and their body."""

from typing import Any

import tensorflow as tf

from shapesmith.properties.tools.idioms.functions import branched
from shapesmith.properties.tools.idioms.lines import Arguments, Line, in_pairs

LONGEST = 9
State = dict[str, Any]


def loop(condition: str, carries: str, collects: str, body: str, batch: str) -> Line:
    """Return a Line that writes a while loop. `LINES` lists the values that each parameter may have.

    `condition` is what ends the loop, `carries` what its variables are, `collects` how it uses a TensorArray,
    `body` what is nested in it, and `batch` whether the batch size is fixed. The loop ends within a few
    iterations, whatever the data and its sizes.
    """
    grows = carries == "a growing tensor"

    def continues(x: Any, state: State) -> Any:
        i, y = state["i"], state["y"]
        return {
            "counter": lambda: i < 3,
            "input's size": lambda: i < tf.shape(x)[1],
            "own size": lambda: tf.shape(y)[1] < LONGEST if grows else i < tf.shape(y)[1],
            "data": lambda: tf.logical_and(i < 3, tf.reduce_max(y) > -1e9),
            "branch": lambda: tf.cond(i < 3, lambda: tf.not_equal(i, 2), lambda: tf.constant(False)),
            "limit": lambda: i >= 0,
        }[condition]()

    def iteration_count(x: Any) -> Any:
        length = tf.shape(x)[1]
        sizes = {"input's size": length, "own size": LONGEST - length if grows else length}
        return (sizes | {"branch": 2, "limit": 2}).get(condition, 3)

    def iteration(a: Arguments, x: Any, rows: Any, state: State) -> State:
        i, y = state["i"], state["y"]
        if collects == "reads rows":
            y = y + rows.read(i % x.shape[1])[:, None]
        if body == "a loop":
            y = tf.while_loop(lambda j, z: j < 2, lambda j, z: (j + 1, z * 0.5), [0, y])[1]
        y = branched(a, y) if body == "a branch" else tf.tanh(y)
        new = state | {"i": i + 1, "y": tf.concat([y, y[:, :1]], 1) if grows else y}
        if carries == "two counters":
            new["other"] = state["other"] + i
        if carries == "a swapped pair":
            new["y"], new["other"] = state["other"], y
        if "kept" in state:
            new["kept"] = state["kept"].write(i, tf.reduce_mean(y, 1))
        return new

    def write(a: Arguments, x: Any) -> Any:
        state: State = {"i": tf.constant(0), "y": x}
        others = {
            "two counters": lambda: tf.constant(0),
            "a swapped pair": lambda: -x,
            "a constant": lambda: x,
        }
        if carries in others:
            state["other"] = others[carries]()
        if collects in ("fills an array", "extends an array"):
            is_sized = collects == "fills an array"
            state["kept"] = tf.TensorArray(
                tf.float32, iteration_count(x) if is_sized else 0, dynamic_size=not is_sized
            )
        rows = tf.TensorArray(tf.float32, x.shape[1]).unstack(tf.transpose(x, [1, 0, 2]))
        shapes = {name: getattr(value, "shape", tf.TensorShape(None)) for name, value in state.items()}
        (last,) = tf.while_loop(
            lambda state: continues(x, state),
            lambda state: [iteration(a, x, rows, state)],
            [state],
            [shapes | {"y": tf.TensorShape([x.shape[0], None, x.shape[2]])}] if grows else None,
            maximum_iterations=2 if condition == "limit" else None,
        )
        return [
            tf.identity(last[name].stack() if name == "kept" else last[name]) for name in last if name != "i"
        ]

    return Line("NTC" if batch == "any batch" else "2TC", write, 1, is_lowered=False)


LINES = in_pairs(
    loop,
    condition=("counter", "input's size", "own size", "data", "branch", "limit"),
    carries=("a tensor", "a growing tensor", "two counters", "a swapped pair", "a constant"),
    collects=("no array", "fills an array", "extends an array", "reads rows"),
    body=("plain", "a branch", "a loop"),
    batch=("any batch", "batch of two"),
)
