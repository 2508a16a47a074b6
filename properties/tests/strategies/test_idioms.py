"""Idioms, the graphs that front ends write: which of them are drawn, and `check --like`."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import Phase, find, settings

from shapesmith.properties import graphs
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.idioms.recording import idioms
from shapesmith.properties.strategies.idioms.repertoire import Excerpt
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.faulty.examples import convolution
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tools.benchmarks.realism import chains_in

FAULTY = "py:shapesmith.properties.tests.faulty"
DENSE = ("MatMul", "BiasAdd", "Relu")


def scope_of(*ops):
    return plan(Handshake("some ops", "", list(ops) or None)).scope


def drawn(excerpt, scope, count):
    spec = CaseSpec(realistic=True, excerpt=excerpt)
    return list(filter(None, (CaseSeed(scope, spec, str(seed)).case() for seed in range(count))))


def first_idiom(name, chain=None):
    """Return the first trace of the line `name`, or the first one that contains `chain`."""
    return next(i for i in idioms() if i.name == name and (chain is None or chain in i.chains))


@pytest.mark.slow
def test_a_target_of_few_ops_gets_the_idioms_that_those_can_make():
    seeds = plan(Handshake("dense layers", "", list(DENSE))).slots(0, None)
    cases = [case for seed in seeds if seed.spec.realistic and (case := seed.case())]
    assert {op for case in cases for op in case.ops} == set(DENSE)
    assert any(DENSE in chains_in(case.graph_def) for case in cases)


def test_the_public_strategy_draws_idioms():
    def is_tanh_gelu(case):
        return {("Pow", "Mul", "AddV2"), ("AddV2", "Mul", "Tanh")} <= chains_in(case.graph_def)

    unshrunk = settings(phases=[Phase.generate], max_examples=300, derandomize=True, database=None)
    assert find(graphs(["Pow", "Mul", "AddV2", "Tanh"], min_ops=4), is_tanh_gelu, settings=unshrunk).ops


def test_a_seed_gives_the_same_case_in_a_worker():
    seeds = [seed for seed in plan(Handshake("everything", "")).slots(0, 1) if seed.spec.realistic][:20]
    sent = pickle.loads(pickle.dumps(seeds))
    assert [repr(seed.case()) for seed in sent] == [repr(seed.case()) for seed in seeds]
    assert len(seeds) == 20


def test_a_conditional_of_tensorflow_1_is_valid(oracle):
    (case,) = drawn(Excerpt(first_idiom("v1.cond")), scope_of(), 1)
    assert oracle.examine(case).status == "valid"


def test_an_op_meets_the_rare_dtypes_of_its_kernels():
    seeds = plan(Handshake("one op", "", ["Neg"])).slots(0, 200)
    cases = [
        seed.case()
        for seed in seeds
        if seed.spec.chain == ("Neg",)
        and not (seed.spec.size or seed.spec.variants)
        and seed.spec.defect is None
    ]
    seen = {graphdef.attr(n, "T") for case in cases for n in case.graph_def.node if n.op == "Neg"}
    assert seen == set(registry.kernel_dtypes("Neg"))
    assert seen > {"bfloat16", "int16", "complex128"}


def write_model(size):
    image = x([None, 224, 224, 3], fed=[1, 224, 224, 3])
    convolved = convolution(image, [size, size, 3, 8], strides=[1, 2, 2, 1])
    model = op("Relu", op("BiasAdd", convolved, c([1] * 8, "float32")))
    Path("model.pb").write_bytes(case_of(model).serialized)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "status"), [(7, 1), (3, 0)])
def test_like_finds_the_faults_that_the_model_could_meet_and_no_others(shapesmith, size, status):
    write_model(size)
    outcome = shapesmith(f"check {FAULTY}:strided_window_of_seven --like model.pb --examples 3")
    assert outcome.status == status, outcome.text
    assert set(outcome.report["ops"]) <= {"Placeholder", "Const", "Conv2D", "BiasAdd", "Relu"}
    if status:
        assert Finding.read(outcome.finding()).case.case().ops == ["Conv2D"]


def test_like_refuses_a_model_of_which_nothing_is_tested(shapesmith):
    write_model(1)
    outcome = shapesmith("check --like model.pb --ops Tanh")
    assert outcome.status == 2
    assert outcome.text == "No graph like model.pb can be made of the ops that are tested."
    assert shapesmith("check --like model.pb --recorded").status == 2


@pytest.mark.slow
def test_a_finding_in_an_idiom_reduces_to_the_ops_that_it_needs(shapesmith):
    outcome = shapesmith(f"check {FAULTY}:dense_relu --ops MatMul,BiasAdd,Relu --examples 20")
    assert outcome.status == 1
    assert Finding.read(outcome.finding()).case.case().ops == list(DENSE)


@pytest.mark.slow
def test_the_recording_is_what_the_front_ends_write():
    script = """
import msgspec
from shapesmith.properties.strategies.idioms.recording import idioms
from shapesmith.properties.tools.idioms.catalogue import CATALOGUE, retried
from shapesmith.properties.tools.idioms.traces import recorded
names = {idiom.name for idiom in idioms()}
assert names <= CATALOGUE.keys()
# The others are kept only where they differ.
assert names >= {name for name in CATALOGUE if not name.startswith(("keras2.", "grappler."))}
samples = "keras.Dense", "tf.conv2d_transpose", "v1.cond", "grappler.dense and activation"
for name in samples:
    kept = next(idiom for idiom in idioms() if idiom.name == name)
    traced = msgspec.json.decode(msgspec.json.encode(retried(recorded, name, 0)), type=type(kept))
    assert repr(traced) == repr(kept), name
"""
    subprocess.run([sys.executable, "-c", script], check=True)
