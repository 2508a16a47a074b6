"""One mutant's trial, in a process of its own. The mutant lives in memory, and no file is changed."""

import importlib
import os
import signal
import sys
import traceback
from collections.abc import Iterable, Iterator
from enum import IntEnum
from importlib.machinery import SourceFileLoader
from itertools import islice
from types import CodeType
from typing import Any
from unittest import mock

import pytest

from shapesmith.properties.judging.trial import Trial, fails
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests import folding
from shapesmith.properties.tools.mutation.evidence import Recorded
from shapesmith.properties.tools.mutation.mutants import ROOT, Mutant

PACKAGE = "shapesmith.reference"
# The reference's own tests that apply rules. The others are about files and importing.
TESTS = [str(ROOT / f"tests/test_{name}.py") for name in ("vocabulary", "joins", "inference", "signature")]
CPU_SECONDS_FOR_A_CASE = 2
CPU_SECONDS_FOR_THE_TESTS = 60
_CODE = {str(path): compile(path.read_text(), path, "exec") for path in ROOT.rglob("*.py")}


class Fate(IntEnum):
    """The exit status of a trial. A hang or a hard crash ends it by a signal."""

    SURVIVED = 0
    RAISED = 1
    CONTRADICTED = 2
    FAILED_A_TEST = 3
    HUNG = 4


def fates(
    trials: Iterable[tuple[Mutant | None, Recorded]], jobs: int
) -> Iterator[tuple[Mutant | None, Fate]]:
    """In the order in which they end."""
    running: dict[int, Mutant | None] = {}
    pending = iter(trials)
    while True:
        for mutant, recorded in islice(pending, jobs - len(running)):
            running[_forked(mutant, recorded)] = mutant
        if not running:
            return
        child, status = os.wait()
        yield running.pop(child), Fate.HUNG if os.WIFSIGNALED(status) else Fate(os.WEXITSTATUS(status))


def _forked(mutant: Mutant | None, recorded: Recorded) -> int:
    if child := os.fork():
        return child
    outcome = Fate.RAISED
    try:
        outcome = _trial(mutant, recorded)
    except Exception:
        if not mutant:
            traceback.print_exc()
    finally:
        os._exit(outcome)


def _trial(mutant: Mutant | None, recorded: Recorded) -> Fate:
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_FOR_THE_TESTS)
    reference = _imported(
        _CODE | ({str(mutant.path): compile(mutant.source, mutant.path, "exec")} if mutant else {})
    )
    for case, truth in recorded:
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_FOR_A_CASE)
        if not _conforms(reference, case, truth):
            return Fate.CONTRADICTED
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_FOR_THE_TESTS)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-x", "--noconftest", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:terminal"]
    return Fate.FAILED_A_TEST if pytest.main([*options, *TESTS]) else Fate.SURVIVED


def _imported(code: dict[str, CodeType]) -> Any:
    for name in [name for name in sys.modules if name.startswith(PACKAGE)]:
        del sys.modules[name]
    get_code = SourceFileLoader.get_code
    with mock.patch.object(
        SourceFileLoader, "get_code", lambda it, name: code.get(it.path) or get_code(it, name)
    ):
        return importlib.import_module(PACKAGE)


def _conforms(reference: Any, case: Case, truth: Truth) -> bool:
    try:
        tensors = reference.infer(reference.import_graph(case.serialized))
    except reference.GraphError as error:
        return truth.status == "invalid" and error.constraint in reference.constraints.CONSTRAINTS
    shapes = {name: tensor.shape.as_list() for name, tensor in tensors.items()}
    claims = {n: Tensor(None if s is None else tuple(s), tensors[n].dtype) for n, s in shapes.items()}
    verdict = Trial(case, truth, Answer("tensors", claims)).verdict
    return not fails(verdict, strict=True) and all(agrees for _, agrees in folding.compared(tensors, truth))
