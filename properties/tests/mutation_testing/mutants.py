"""Makes mutants of the rules with mutmut's operators.

mutmut's own runner would skip every rule, since each has a decorator.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import libcst
from libcst import matchers
from mutmut.mutation.mutators import mutation_operators

from shapesmith import reference

ROOT = Path(reference.__file__).parent
VOCABULARY = ("shapes", "dims", "layout", "tensor", "joins")
NOT_RULES = ("__init__", "rule")
# These operators are skipped: mutmut has three mutants for each string, and one is enough.
REPETITIVE = ("string.lower", "string.upper")
# For each function, the position of the first argument that is only text for people. Text is not mutated.
MESSAGES = {"GraphError": 1, "Violation": 1, "require": 2, "must": 2, "Undetermined": 0, "rule": 1}
MESSAGES |= {"unequal": 3, "TypeVar": 0, "getdoc": 0}
# Never mutated: types, decorators, zip's `strict`, and the functions that only write text for people.
NO_BEHAVIOUR = matchers.OneOf(
    matchers.Annotation(),
    matchers.AnnAssign(annotation=matchers.Annotation(matchers.Name("TypeAlias"))),
    matchers.Decorator(),
    matchers.Arg(keyword=matchers.Name("strict")),
    matchers.FunctionDef(name=matchers.Name(matchers.MatchRegex("__str__|_?to_text"))),
)


@dataclass(frozen=True)
class Mutant:
    """One change to a file of the reference: the node `original` is replaced by `mutated`.

    `lines` are those of the statement that holds the change. Outside a function, `lines` is empty.
    """

    path: Path
    line: int
    lines: range
    module: libcst.Module
    definition: libcst.CSTNode  # the top-level statement that holds the change
    original: libcst.CSTNode
    mutated: libcst.CSTNode

    @cached_property
    def mutated_definition(self) -> Any:
        return self.definition.deep_replace(self.original, self.mutated)

    @property
    def source(self) -> str:
        body = [self.mutated_definition if each is self.definition else each for each in self.module.body]
        return str(self.module.with_changes(body=body).code)

    @cached_property
    def change(self) -> str:
        """The first line that the mutant changes, as it reads afterwards."""
        before, after = map(self.module.code_for_node, (self.definition, self.mutated_definition))
        lines = zip(before.splitlines(), after.splitlines(), strict=False)
        return " ".join(next((new for old, new in lines if old != new), "").split())

    def __str__(self) -> str:
        return f"{self.path.relative_to(ROOT)}:{self.line}: {self.change}"


def files() -> list[Path]:
    """Return the files that are mutated: the rules, and the primitives that they are written in."""
    rules = [path for path in sorted(ROOT.glob("ops/*.py")) if path.stem not in NOT_RULES]
    return [*(ROOT / f"domain/{name}.py" for name in VOCABULARY), *rules]


def mutants_of(path: Path) -> Iterator[Mutant]:
    wrapper = libcst.MetadataWrapper(libcst.parse_module(path.read_text()))
    places = wrapper.resolve(libcst.metadata.PositionProvider)

    def walk(node: libcst.CSTNode, definition: libcst.CSTNode, lines: range) -> Iterator[Mutant]:
        is_statement = isinstance(node, libcst.BaseStatement) and not isinstance(node, libcst.ClassDef)
        if is_statement and (lines or isinstance(node, libcst.FunctionDef)):
            lines = range(places[node].start.line, places[node].end.line + 1)
        for kind, name, operator in mutation_operators:
            if isinstance(node, kind) and name not in REPETITIVE:
                for mutated in operator(node):
                    if _behaviour_of(node) != _behaviour_of(mutated):
                        line = places[node].start.line
                        yield Mutant(path, line, lines, wrapper.module, definition, node, mutated)
        for child in _behaviour_in(node):
            yield from walk(child, definition, lines)

    for definition in _behaviour_in(wrapper.module):
        yield from walk(definition, definition, range(0))


def _behaviour_in(node: libcst.CSTNode) -> list[libcst.CSTNode]:
    """Return the children of a node that can affect behaviour, and so are worth mutating."""
    children = list(node.children)
    if isinstance(node, libcst.Call) and isinstance(node.func, libcst.Name):
        children = [node.func, *node.args[: MESSAGES.get(node.func.value)]]
    return [child for child in children if not matchers.matches(child, NO_BEHAVIOUR)]


def _behaviour_of(node: libcst.CSTNode) -> object:
    """Return a value that is equal for two calls that differ only in parts without behaviour."""
    return _behaviour_in(node) if isinstance(node, libcst.Call) else node
