"""Laws that the reference must obey on every graph, whatever its shapes are."""

from dataclasses import replace
from math import prod
from random import Random

import pytest
from google.protobuf import text_format
from hypothesis import assume, example, given, reject
from hypothesis import strategies as st

from shapesmith.properties import graphs
from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.graphdef import NodeDef, attr, producer
from shapesmith.properties.reduction.simplify import channels_last, renamed
from shapesmith.properties.suite.examples import every_form_of, examples, single_ops, whole_graphs
from shapesmith.properties.suite.session import Suite
from shapesmith.properties.targets.in_process import shapes_of
from shapesmith.properties.tests.reference.corners.handles import EMPTY, item_of, pushed
from shapesmith.properties.tests.reference.folding import compared, probed
from shapesmith.properties.tests.reference.symbols import refuted_symbols
from shapesmith.properties.tests.support.sketch import c, case_of, x
from shapesmith.reference import GraphError, import_graph, infer, load
from shapesmith.reference.ops import RULES

pytestmark = pytest.mark.usefixtures("suite")

WINDOWED = ("Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "MaxPool")


def outcome(case):
    """Return the reference's shapes for a case.

    If the reference rejects a graph that TensorFlow does not call valid, the example is discarded. Rejecting
    a valid graph is an error.
    """
    try:
        return shapes_of(case.serialized)
    except GraphError:
        if Suite.current.oracle.examine(case, {}).status != "valid":
            reject()
        raise


@examples(shrinks=True)
@given(whole_graphs())
def test_renaming_changes_nothing(case):
    other = renamed(case)
    names = dict(zip(case.nodes, other.nodes, strict=True))
    expected = {f"{names[producer(name)]}:{name.rpartition(':')[2]}": t for name, t in outcome(case).items()}
    assert outcome(other) == expected


@examples(shrinks=True)
@given(whole_graphs(), st.integers(0, 1000))
def test_reordering_changes_nothing(case, seed):
    nodes = list(case.graph_def.node)
    Random(seed).shuffle(nodes)
    assert outcome(case.with_nodes(nodes)) == outcome(case)


@examples(shrinks=True)
@given(whole_graphs(max_ops=5))
def test_a_text_round_trip_changes_nothing(scratch, case):
    path = scratch / "graph.pbtxt"
    path.write_text(text_format.MessageToString(case.graph_def))
    assert outcome(replace(case, graph_def=load(path))) == outcome(case)


@examples(shrinks=True)
@given(whole_graphs(having="unknown-dim"))
@example(case=case_of(item_of(pushed(EMPTY, x([None], fed=[3])), 0, c([4]))))
def test_hiding_yields_no_contradiction_that_tensorflow_does_not_have(oracle, case):
    """Static inference believes a list's `element_shape`, which an item of a hidden size need not fit.

    The reference must be as precise as static inference when the item does fit, so it believes that too.
    """
    concrete, hidden = outcome(case.revealed()), outcome(case)
    contradicted = [name for name, tensor in concrete.items() if not hidden[name].admits(tensor.shape)]
    if contradicted:
        truth, first = oracle.examine(case, {}), contradicted[0]
        assert hidden[first].shape == truth.static[first].shape
        assert concrete[first].admits(truth.runs[0].shapes[first])


@examples(shrinks=True)
@given(graphs([*WINDOWED, "AvgPool", "BiasAdd", "FusedBatchNormV3", "Conv3D", "MaxPool3D"], max_ops=1))
def test_nchw_is_transposed_nhwc(case):
    output = next(name for name in case.outputs if name.endswith(":0"))
    twin = next(channels_last(case, case.nodes[producer(output)]), None)
    assume(twin)
    first, last = outcome(case)[output].shape, outcome(twin)[output].shape
    assert first == (last and (last[0], last[-1], *last[1:-1]))


@examples(shrinks=True)
@given(whole_graphs(having="unknown-dim") | single_ops(having="unknown-dim"))
def test_equal_symbols_are_equal_sizes_in_every_run(oracle, case):
    truth = oracle.examine(case)
    assume(truth.status == "valid" and not case.is_huge)
    assert list(refuted_symbols(infer(import_graph(case.serialized)), truth)) == []


@examples(shrinks=True)
@given(
    graphs(WINDOWED, max_ops=1, without=["dynamic", "non-float32", "zero-size", "explicit-padding", "huge"])
)
def test_resolved_padding_gives_the_values_of_same(oracle, case):
    same = case.nodes[producer(case.outputs[0])]
    assume(attr(same, "padding") == "SAME")
    case = with_distinct_values(case)
    spatial = infer(import_graph(case.serialized)).paddings[same.name]
    channels_first = attr(same, "data_format") == "NCHW"
    assume(attr(same, "ksize", [1] * 4)[1 if channels_first else 3] == 1)
    pairs = [[0, 0], [0, 0], *spatial] if channels_first else [[0, 0], *spatial, [0, 0]]
    explicit = NodeDef(name="explicit", op=same.op, input=same.input, attr=same.attr)
    graphdef.write_attr(explicit.attr["padding"], "string", "EXPLICIT")
    graphdef.write_attr(
        explicit.attr["explicit_paddings"], "list(int)", [pad for pair in pairs for pad in pair]
    )
    assert largest_difference(oracle, case, same, explicit) == 0


@examples(shrinks=True)
@given(single_ops(*(op for op, rule in RULES.items() if rule.value), having="constant-data"))
def test_folded_values_are_those_of_a_run(oracle, case):
    outcome(case)
    case = probed(case, infer(import_graph(case.serialized)))
    agreements = dict(compared(infer(import_graph(case.serialized)), oracle.examine(case, {})))
    assert [name for name, agrees in agreements.items() if not agrees] == []


@examples(shrinks=True)
@given(every_form_of("TensorListGetItem", "TensorListPopBack", often=["data-dependent"]))
def test_an_item_of_a_list_fits_its_run_even_where_static_inference_does_not(oracle, case):
    """Where a size is hidden, the reference trusts `element_shape`, as static inference does."""
    truth = oracle.examine(case := case.revealed(), {})
    assume(truth.runs and truth.static)
    ours = shapes_of(case.serialized)
    assert [name for name in case.outputs if not ours[name].admits(truth.runs[0].shapes.get(name))] == []


def with_distinct_values(case):
    """Return the case with its float inputs replaced by constants of small, varied whole numbers.

    Sums of those numbers are exact, and a window in the wrong place gives other sums.
    """
    floats = [source for source in editing.sources(case) if source.dtype == "float32"]
    values = [tuple(float(place * place % 11) for place in range(prod(source.shape))) for source in floats]
    return editing.with_sources(
        case, (s.but(is_const=True, values=v) for s, v in zip(floats, values, strict=True))
    )


def largest_difference(oracle, case, node, twin):
    """Return the largest squared difference between the results of `node` and `twin` in TensorFlow."""
    floats = {"T": graphdef.AttrValue(type=graphdef.DTYPE_NUMBERS["float32"])}
    added = [
        twin,
        NodeDef(name="difference", op="SquaredDifference", input=[node.name, twin.name], attr=floats),
        graphdef.const("all_axes", "int32", [4], range(4)),
        NodeDef(name="largest", op="Max", input=["difference", "all_axes"], attr=floats),
        NodeDef(name="reader", op="Identity", input=["largest"], attr=floats),
    ]
    (largest,) = oracle.examine(case.with_nodes([*case.graph_def.node, *added]), {}).values["largest:0"]
    return largest
