"""The reference imports what TensorFlow imports and instantiates, and nothing else."""

import numpy as np
import pytest

from shapesmith.properties.tests.reference.function_spellings import FUNCTIONS
from shapesmith.properties.tests.reference.spellings import GRAPHS
from shapesmith.properties.tools.benchmarks.inference import import_tensorflow
from shapesmith.reference import GraphError, import_graph, infer
from shapesmith.reference.constraints import IMPORT_REQUIREMENTS

SPELLINGS = GRAPHS | FUNCTIONS
# TensorFlow's C++ importer takes a function that is generic in its dtypes; only its Python wrapper fails.
GENERIC = {"a dtype from the call", "a dtype from its default", "parameters of listed dtypes"}
# TensorFlow notices only once the missing result is fetched.
REFUSED_SOONER = {"too many results"}


def tensorflows_answer(graph_def):
    """Return the shape of `y` in an execution, or the step at which TensorFlow fails: `import` or `run`."""
    tf, step = import_tensorflow(), "import"
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString()), name="")
            step = "run"
            with tf.compat.v1.Session(config=config) as session:
                return list(session.run("y:0", {"x:0": np.ones([2, 3])}).shape)
    except (ValueError, TypeError, KeyError, tf.errors.OpError):
        return step


def our_answer(graph_def):
    try:
        return infer(import_graph(graph_def))["y:0"].shape.as_list()
    except GraphError as error:
        return error


@pytest.fixture(scope="module")
def answers():
    return {name: (tensorflows_answer(each), our_answer(each)) for name, each in SPELLINGS.items()}


def test_what_tensorflow_does_not_import_is_refused(answers):
    refused = {name: ours for name, (theirs, ours) in answers.items() if theirs == "import"}
    assert {name for name, ours in refused.items() if not isinstance(ours, GraphError)} == GENERIC


def test_what_tensorflow_runs_gets_the_shape_of_the_run(answers):
    ran = {name: pair for name, pair in answers.items() if isinstance(pair[0], list)}
    assert {name for name, (theirs, ours) in ran.items() if ours != theirs} == REFUSED_SOONER


def test_each_requirement_of_the_import_is_broken_by_a_graph_that_tensorflow_refuses(answers):
    errors = [ours for theirs, ours in answers.values() if isinstance(theirs, str)]
    assert (
        set(IMPORT_REQUIREMENTS) - {error.requirement for error in errors if isinstance(error, GraphError)}
        == set()
    )
