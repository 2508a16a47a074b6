"""After an edit, such as reduction makes, the feeds of a case still fit its graph."""

from dataclasses import replace

from shapesmith.properties.graph import editing
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.tests.support.sketch import case_of, op, x


def test_an_empty_hidden_constant_can_grow(oracle):
    case = case_of(op("Fill", replace(x([0], "int32"), feed=Value((0,), ())), x([])))
    dims, _ = editing.sources(case)
    grown = editing.with_sources(case, [dims.resized([2])])
    assert oracle.examine(grown).runs[0].shapes[grown.outputs[0]] == (0, 0)
