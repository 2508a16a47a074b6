"""Where a run's cases come from. A source may look at its run, and never changes it."""

import math
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from shapesmith.properties.findings.backlog import Budget
from shapesmith.properties.findings.finding import Finding, Origin
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.running.timeouts import Timeouts
from shapesmith.properties.running.workers import Workers
from shapesmith.properties.verdicts.distance import Distance
from shapesmith.properties.verdicts.gaps import Gap
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.tally import Tally
from shapesmith.properties.verdicts.trial import Trial


class RunSoFar(Protocol):
    @property
    def settings(self) -> Settings: ...
    @property
    def seed(self) -> int: ...
    @property
    def strict(self) -> bool: ...
    @property
    def plan(self) -> Plan: ...
    @property
    def judge(self) -> Judge: ...
    @property
    def tally(self) -> Tally: ...
    @property
    def examples(self) -> int | None: ...
    @property
    def timeouts(self) -> Timeouts: ...
    @property
    def workers(self) -> Workers: ...
    def costly_causes(self) -> tuple[Cause, ...]: ...
    def expected_evidence(self) -> frozenset[str]: ...
    def hits(self) -> Mapping[str, int]: ...


@dataclass
class Remarks:
    """`problems` fail the run. So do the `unjudged` outputs of a model, each with its reason."""

    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)
    # It is set if --time has cut the run short.
    share_judged: float | None = None
    # Of models: the verdict on each, where the wrong ones begin to diverge, the errors of their results,
    # and those of the layers on the way to a wrong result.
    wholes: list[str] = field(default_factory=list)
    first_divergences: list[str] = field(default_factory=list)
    outputs: list[Distance] = field(default_factory=list)
    layers: list[Distance] = field(default_factory=list)
    # What each layer of a model loses in 8 bits.
    losses: list[Distance] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


@dataclass
class CaseSource:
    """`progress` gives the share that is done, and a remark. `origin` places a trial's finding in a model.

    The failure of a whole model `is_foremost`. After the `deadline`, reductions are cut short.
    A campaign goes on from an `earlier` tally, and from the `saved` findings with their numbers of cases.
    One that was set aside has none. `reached` is what the target has reported as coverage so far.
    The cases of a source that `has_weights` may hold numbers of a user's model. A baseline records the
    cases of one that `has_lasting_cases`, and the seed and --examples of one that `sets_defaults`.
    One that `is_of_a_model` has only that model's ops. Without a `budget` for reduction, each failure is
    reduced before the next case is taken. `save` is called once every failure has its finding.
    """

    name: Literal["planned", "steered", "recorded", "model", "like"]
    description: str
    plan: Plan
    trials: Generator[Trial]
    progress: Callable[[], tuple[float, str]]
    remarks: Remarks = field(default_factory=Remarks)
    origin: Callable[[Trial, Trial], Origin] | None = None
    is_foremost: Callable[[Trial], bool] = lambda trial: False
    deadline: float = math.inf
    tensorflow: str = ""
    has_weights: bool = False
    has_repeatable_cases: bool = True
    is_of_a_model: bool = False
    sets_defaults: bool = False
    reached: set[str] = field(default_factory=set)
    earlier: Tally | None = None
    saved: list[tuple[Finding, int]] = field(default_factory=list)
    budget: Budget | None = None
    save: Callable[[], None] = lambda: None
