"""Tries each mutant in a forked process. The mutant exists only in memory, and no file is changed."""

import importlib
import os
import signal
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator
from dis import get_instructions
from enum import IntEnum
from importlib.machinery import SourceFileLoader
from inspect import unwrap
from itertools import islice
from types import CodeType
from typing import Any, NamedTuple
from unittest import mock

import libcst

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.mutation_testing import own_tests
from shapesmith.properties.tests.mutation_testing.evidence import Recorded
from shapesmith.properties.tests.mutation_testing.mutants import ROOT, Mutant
from shapesmith.properties.tests.reference import folding
from shapesmith.properties.tests.reference.symbols import refuted_symbols
from shapesmith.properties.verdicts.trial import Trial, fails

PACKAGE = "shapesmith.reference"
CPU_SECONDS_FOR_A_CASE = 2
CPU_SECONDS_FOR_THE_TESTS = 60
_CODE = {str(path): compile(path.read_text(), path, "exec") for path in ROOT.rglob("*.py")}


class MutantResult(IntEnum):
    """How the trial of a mutant ended, which is also the exit status of its process.

    HUNG stands for any end by a signal: a timeout or a hard crash.
    """

    SURVIVED = 0
    RAISED = 1
    CONTRADICTED = 2
    FAILED_A_TEST = 3
    HUNG = 4


class Evidence(NamedTuple):
    """The cases and the tests on which one mutant is tried."""

    cases: Recorded
    tests: Collection[str] | None  # None means all tests


def results(
    trials: Iterable[tuple[Mutant | None, Evidence]], jobs: int
) -> Iterator[tuple[Mutant | None, MutantResult]]:
    """Run the trials, `jobs` at a time, and yield each mutant with its result, in the order that they end.

    A mutant of None stands for the unchanged reference.
    """
    running: dict[int, Mutant | None] = {}
    pending = iter(trials)
    while True:
        for mutant, evidence in islice(pending, jobs - len(running)):
            running[_start_trial(mutant, evidence)] = mutant
        if not running:
            return
        child, status = os.wait()
        result = MutantResult.HUNG if os.WIFSIGNALED(status) else MutantResult(os.WEXITSTATUS(status))
        yield running.pop(child), result


def _start_trial(mutant: Mutant | None, evidence: Evidence) -> int:
    """Fork a process that tries the mutant, and return its process id."""
    if child := os.fork():
        return child
    outcome = MutantResult.RAISED
    try:
        outcome = _trial(mutant, evidence)
    except Exception:
        if not mutant:
            traceback.print_exc()
    finally:
        os._exit(outcome)


def _trial(mutant: Mutant | None, evidence: Evidence) -> MutantResult:
    """Apply the mutant to this process, and try it on the cases and then on the tests."""
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_FOR_THE_TESTS)
    if mutant and not _swap_in(mutant):
        _import_again(_CODE | {str(mutant.path): compile(mutant.source, mutant.path, "exec")})
    for case, truth in evidence.cases:
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_FOR_A_CASE)
        if not _conforms(sys.modules[PACKAGE], case, truth):
            return MutantResult.CONTRADICTED
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_FOR_THE_TESTS)
    return MutantResult.SURVIVED if own_tests.passes(evidence.tests) else MutantResult.FAILED_A_TEST


def _swap_in(mutant: Mutant) -> bool:
    """Give a loaded function the mutant's code, and return whether that was possible.

    This is far cheaper than importing the reference again, but works only for a top-level function that is
    not used while its module is imported.
    """
    definition = mutant.mutated_definition
    if not (mutant.lines and isinstance(definition, libcst.FunctionDef)):
        return False
    used_on_import = (i.argval for i in get_instructions(_CODE[str(mutant.path)]) if i.opname == "LOAD_NAME")
    if definition.name.value in used_on_import:
        return False
    names = vars(sys.modules[".".join([PACKAGE, *mutant.path.relative_to(ROOT).with_suffix("").parts])])
    made: dict[str, Any] = {}
    exec(mutant.module.code_for_node(definition.with_changes(decorators=())), names, made)
    for part in "__code__", "__defaults__", "__kwdefaults__":
        setattr(unwrap(names[definition.name.value]), part, getattr(made[definition.name.value], part))
    return True


def _import_again(code: dict[str, CodeType]) -> None:
    """Import the reference anew, from the compiled `code` of each file."""
    # pytest imports the tests under the name of their folder, and they would keep the unmutated classes.
    for name in [name for name in sys.modules if name.startswith((PACKAGE, f"{ROOT.name}."))]:
        del sys.modules[name]
    get_code = SourceFileLoader.get_code
    with mock.patch.object(
        SourceFileLoader, "get_code", lambda it, name: code.get(it.path) or get_code(it, name)
    ):
        importlib.import_module(PACKAGE)


def _conforms(reference: Any, case: Case, truth: Truth) -> bool:
    """True if the reference agrees with the truth: on validity, shapes, folded values and symbols."""
    try:
        tensors = reference.infer(reference.import_graph(case.serialized))
    except reference.GraphError as error:
        return truth.status == "invalid" and error.constraint in reference.constraints.CONSTRAINTS
    shapes = {name: tensor.shape.as_list() for name, tensor in tensors.items()}
    claims = {n: Tensor(None if s is None else tuple(s), tensors[n].dtype) for n, s in shapes.items()}
    verdict = Trial(case, truth, Answer("tensors", claims)).verdict
    if fails(verdict, strict=True) or not all(agrees for _, agrees in folding.compared(tensors, truth)):
        return False
    return case.is_huge or not list(refuted_symbols(tensors, truth))
