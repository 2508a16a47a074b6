"""A default check draws the trigger of each bug in `fixtures/missed/`.

A trigger is a predicate on one tensor of a graph, and is named after the bug's file.
"""

from collections import Counter
from dataclasses import replace
from importlib.resources import files
from math import isinf

import numpy as np
import pytest

from shapesmith import reference
from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.adjacency import COMMON_OPS, common_pairs
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.support.triggers import Bug, Graph

MISSED = files("shapesmith.fixtures") / "missed"
SUMS, LOOPS = ("Add", "AddV2"), ("While", "StatelessWhile")
# These bugs show only when their inputs are fed this number.
FED = {"softplus_large.pbtxt": 100, "quantised_add_narrow_result.pbtxt": -1}
TIMES, FEWEST_PAIRS = 3, 0.9 * len(COMMON_OPS) ** 2
BUGS = []


def at(*ops, needs_run=True):
    """Register a trigger for the nodes of `ops`. `needs_run` means that only numbers show the bug."""
    return lambda trigger: BUGS.append(Bug(ops, needs_run, trigger))


def ops_in(loop, part):
    """Return the ops in the function that a While has as its attribute `part`: "cond" or "body"."""
    graph_def, name = loop.graph.case.graph_def, loop.node.attr[part].func.name
    return {node.op for f in graph_def.library.function if f.signature.name == name for node in f.node_def}


def either_way(result):
    return result.operands, result.operands[::-1]


@at("BiasAdd", *SUMS, needs_run=False)
def add_one_element_before_dense(bias):
    product = bias.operands[0]
    if product.op != "MatMul" or {bias.operands[1].op, product.operands[1].op} != {"Const"}:
        return False
    added = product.operands[0]
    return added.op in SUMS and any(x.is_fed and c.values and c.shape == (1,) for x, c in either_way(added))


@at(*SUMS, needs_run=False)
def dense_then_widening_splat(total):
    return any(
        x.op == "MatMul" and x.is_fed and len(set(c.values)) == 1 < len(c.values) and x.shape != total.shape
        for x, c in either_way(total)
    )


@at("Mul")
def l2_normalize_all_axes(product):
    sums = ((x, r.operands[0].before("Maximum")) for x, r in either_way(product) if r.op == "Rsqrt")
    return any(
        total.op == "Sum"
        and (total.operands[0].op, *total.operands[0].operands) == ("Square", x)
        and x.shape
        and any(x.shape[axis] > 1 and axis % x.rank < x.rank - 1 for axis in total.operands[1].values)
        for x, total in sums
    )


@at(*LOOPS, needs_run=False)
def loop_until_grown(loop):
    return "Shape" in ops_in(loop, "cond") and "ConcatV2" in ops_in(loop, "body")


@at("ReverseV2")
def bidirectional_lstm_relu(reversal):
    cells = [one for one in reversal.graph.results if one.op in LOOPS and "Split" in ops_in(one, "body")]
    return len(cells) == 2 and all({"Relu", "Mul", "MatMul"} <= ops_in(cell, "body") for cell in cells)


@at("ArgMax", needs_run=False)
def argmax_int16_output(argmax):
    return argmax.is_fed and argmax.setting("output_type") == "int16"


@at("RandomUniform", "RandomStandardNormal", needs_run=False)
def random_constant_shape(drawn):
    return bool(drawn.operands[0].values) and not drawn.setting("seed") and not drawn.setting("seed2")


@at(*LOOPS, needs_run=False)
def branch_in_loop_condition(loop):
    return bool({"If", "StatelessIf"} & ops_in(loop, "cond"))


@at("StridedSlice", needs_run=False)
def two_new_axes_after_ellipsis(sliced):
    ellipsis, new = sliced.setting("ellipsis_mask"), sliced.setting("new_axis_mask")
    if not ellipsis or (new >> ellipsis.bit_length()).bit_count() < 2 or not sliced.is_fed:
        return False
    named = len(sliced.operands[1].values) - 1 - (new & ~ellipsis).bit_count()
    return named >= 0 and (sliced.operands[0].rank or 0) - named >= 2


@at("Select", "SelectV2")
def select_of_infinity(chosen):
    return chosen.is_fed and any(isinf(value) for branch in chosen.operands[1:] for value in branch.values)


@at("OneHot", needs_run=False)
def one_hot_of_scalar(hot):
    indices, *others = hot.operands
    is_plain = hot.setting("T") == "float32" and all(other.values for other in others)
    return is_plain and indices.is_fed and indices.shape == ()


@at("Enter", needs_run=False)
def loop_variables_share_an_enter(enter):
    return Counter(taker.op for taker in enter.consumers)["Merge"] > 1


@at("Equal", needs_run=False)
def equal_strings(equal):
    return equal.setting("T") == "string"


@at("Cast", needs_run=False)
def cast_to_complex(cast):
    return cast.is_fed and cast.setting("DstT") == "complex64" and cast.setting("SrcT") == "float32"


@at("ConcatV2", needs_run=False)
def concat_of_open_ended_slice_around_its_source(concat):
    *values, _ = concat.operands
    middle = values[len(values) // 2]
    ends = [value for value in values if value != middle]
    are_slices = all(end.op == "StridedSlice" and end.operands[0] == middle for end in ends)
    return len(values) == 3 and len(ends) == 2 and are_slices and any(map(has_no_end, ends))


def has_no_end(sliced):
    every = 2 ** len(sliced.operands[1].values) - 1
    return every > 0 and sliced.setting("end_mask") & every == every


@at("_FusedMatMul")
def fused_matmul_leaky_relu(fused):
    return "LeakyRelu" in fused.setting("fused_ops")


@at("Pack", "ConcatV2", "AddN")
def list_op_waits_for_noop(joined):
    nodes = joined.graph.case.nodes
    return any(name[0] == "^" and nodes[name[1:]].op == "NoOp" for name in joined.node.input)


@at(*SUMS, "Sub", needs_run=False)
def quantised_add_narrow_result(total):
    if any(operand.op != "Placeholder" for operand in total.operands) or total.setting("T") != "float32":
        return False
    x, y = (operand.fed_numbers for operand in total.operands)
    if not (x.size and y.size and np.isfinite(x).all() and np.isfinite(y).all()):
        return False
    result = x - y if total.op == "Sub" else x + y
    result = np.maximum(result, 0) if [taker.op for taker in total.consumers] == ["Relu"] else result
    return np.abs(result).max() < 1e-6 * np.abs(x).max()


@at("Reciprocal", needs_run=False)
def reciprocal_of_size(reciprocal):
    start = reciprocal.operands[0].before("Cast", "StridedSlice")
    return start.op in ("Size", "Shape") and reciprocal.shape == ()


@at("Squeeze", "Reshape", needs_run=False)
def row_matmul_then_squeeze(end):
    product = end.operands[0]
    if not product.op.startswith("BatchMatMul") or product.operands[0].op not in ("ExpandDims", "Reshape"):
        return False
    return product.rank == 3 and product.shape[:2] == (1, 1) and end.rank == 2 and product.operands[1].is_fed


@at("StridedSlice", needs_run=False)
def slice_bound_beyond_int32(sliced):
    masks = ("end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
    return sliced.is_fed and any(
        end >= 2**31 and step > 0 and not any(sliced.setting(mask) >> at & 1 for mask in masks)
        for at, (end, step) in enumerate(
            zip(sliced.operands[2].values, sliced.operands[3].values, strict=False)
        )
    )


@at("Softplus")
def softplus_large(softplus):
    return softplus.operands[0].fed_numbers.max(initial=0) > 89


@at("Squeeze", needs_run=False)
def squeeze_of_strings(squeeze):
    return (
        squeeze.setting("T") == "string"
        and bool(squeeze.consumers)
        and squeeze.operands[0].op != "Placeholder"
    )


@at("TopKV2", needs_run=False)
def top_k_int64_k(top):
    return top.is_fed and top.setting("Tk") == "int64" and top.setting("T") == "float32"


@at(*LOOPS, needs_run=False)
def two_reshapes_in_a_loop(loop):
    graph_def, name = loop.graph.case.graph_def, loop.node.attr["body"].func.name
    (body,) = (function for function in graph_def.library.function if function.signature.name == name)
    reshapes = {node.name: node for node in body.node_def if node.op == "Reshape"}
    return any(graphdef.producer(node.input[0]) in reshapes for node in reshapes.values())


def test_each_graph_has_a_trigger():
    assert {f"{bug.name}.pbtxt" for bug in BUGS} == {path.name for path in MISSED.iterdir()} - {
        "EXPECTED.tsv"
    }


@pytest.mark.slow
def test_each_trigger_is_in_its_own_graph_and_in_no_other(oracle):
    for name, output, *_ in (
        row.split("\t") for row in (MISSED / "EXPECTED.tsv").read_text().splitlines()[1:]
    ):
        graph_def = reference.load(MISSED / name)
        inputs = (node for node in graph_def.node if node.op == "Placeholder")
        feeds = {
            node.name: Value(tuple(n or 1 for n in graphdef.source_shape(node) or ())) for node in inputs
        }
        if number := FED.get(name):
            feeds = {
                key: feed.but(data=np.full(feed.shape, number, "f4").tobytes()) for key, feed in feeds.items()
            }
        graph = Graph(Case(graph_def, feeds, (output,)), oracle)
        assert [f"{bug.name}.pbtxt" for bug in BUGS if replace(bug, needs_run=False).is_in(graph)] == [name]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_default_check_draws_every_trigger_several_times_and_nearly_every_pair_of_common_ops(oracle, seed):
    drawn, pairs = {bug: set() for bug in BUGS}, set()
    for slot in plan(Handshake("everything", "")).slots(seed, None):
        if (case := slot.case()) and not case.defect:
            graph = Graph(case, oracle)
            for bug in (bug for bug in BUGS if len(drawn[bug]) < TIMES and set(bug.at) & set(case.ops)):
                if bug.is_in(graph):
                    drawn[bug].add(case.identity)
            if not common_pairs(case) <= pairs and graph.truth.status == "valid":
                pairs |= common_pairs(case)
            if len(pairs) >= FEWEST_PAIRS and min(map(len, drawn.values())) >= TIMES:
                break
    assert {bug.name: len(cases) for bug, cases in drawn.items() if len(cases) < TIMES} == {}
    assert len(pairs) >= FEWEST_PAIRS
