"""Listed graphs that test what the reference promises beyond an ordinary verdict.

A verdict passes an importer that knows no more than static inference, and takes no side on a disputed graph.
The reference promises more. Only the graphs are listed here, and their answers come from TensorFlow.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Literal

import msgspec

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.tests.reference.corners import handles, sizes, unrunnable
from shapesmith.properties.tests.support.sketch import Term, case_of


@dataclass(frozen=True)
class Corner:
    """A graph, and what the reference is expected to do with it.

    With `knows`, it must state each output dim on which all executions agree. With `admits`, its shapes must
    fit every execution. With `refuses`, it must raise an error. With `infers`, it must match static
    inference, which serves where the CPU has no kernel.
    """

    expectation: Literal["knows", "admits", "refuses", "infers"]
    case: Case

    def expected_truth(self, truth: Truth) -> Truth:
        """Restate TensorFlow's answers so that a strict verdict fails unless the expectation is met."""
        if self.expectation == "refuses":
            assert truth.static_error or not truth.runs, "TensorFlow takes this graph"
            return Truth("invalid", static_error=truth.static_error or truth.run_error)
        if self.expectation == "infers":
            assert truth.static, truth.static_error
            return Truth("valid", truth.static, [Run({})])
        assert truth.runs, truth.run_error
        static = {name: Tensor(None, tensor.dtype) for name, tensor in truth.static.items()}
        if self.expectation == "knows":
            for name in self.case.outputs:
                first, *others = (run.shapes[name] for run in truth.runs)
                static[name] = reduce(Tensor.loosened, others, Tensor(first, static[name].dtype))
        return msgspec.structs.replace(truth, status="valid", static=static)


def _cases(*tables: dict[str, Term | Case]) -> dict[str, Case]:
    return {
        name: graph if isinstance(graph, Case) else case_of(graph)
        for table in tables
        for name, graph in table.items()
    }


CORNERS = {
    **{name: Corner("knows", case) for name, case in _cases(sizes.KNOWN, handles.KNOWN).items()},
    **{name: Corner("admits", case) for name, case in _cases(sizes.OPEN, handles.OPEN).items()},
    **{name: Corner("infers", case) for name, case in _cases(sizes.WITHOUT_A_KERNEL).items()},
    **{name: Corner("refuses", case) for name, case in _cases(unrunnable.GRAPHS).items()},
}
