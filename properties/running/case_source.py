"""The interface between a run and the source of its cases. A source may read its run, but not change it."""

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
    """The read-only view of a Run that a source of cases gets."""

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
    """What a source of cases adds to the report, beside the outcomes of its cases.

    `notes` only inform. `problems` fail the run, and so does `unjudged`, which names each output of a model
    that could not be judged, with the reason.
    """

    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)
    # The share of the run that was judged, if --time has cut the run short.
    share_judged: float | None = None
    # For --model: the verdict on each whole model, and the first layer of each wrong model that diverges.
    wholes: list[str] = field(default_factory=list)
    first_divergences: list[str] = field(default_factory=list)
    # For --model: the errors of the models' outputs, and those of the layers on the way to a wrong output.
    outputs: list[Distance] = field(default_factory=list)
    layers: list[Distance] = field(default_factory=list)
    # For --model: the accuracy that each layer loses in 8 bits.
    losses: list[Distance] = field(default_factory=list)
    # The ops that are declined, although they convert with another index type or with a fed operand.
    gaps: list[Gap] = field(default_factory=list)


@dataclass
class CaseSource:
    """The trials of a run's cases, and the settings that tell the run how to treat them."""

    # Reports store this name. "planned" stands for `check`, and "steered" for `fuzz`.
    name: Literal["planned", "steered", "recorded", "model", "like"]
    description: str
    plan: Plan
    trials: Generator[Trial]
    # Returns the share of the run that is done, and a remark for the progress line.
    progress: Callable[[], tuple[float, str]]
    remarks: Remarks = field(default_factory=Remarks)
    # Given a failing trial and its reduced trial, returns the place of the finding in a user's model.
    origin: Callable[[Trial, Trial], Origin] | None = None
    # True for the trial that stands for a whole model. Its finding is listed first.
    is_foremost: Callable[[Trial], bool] = lambda trial: False
    # The time, by time.monotonic, after which reductions are cut short.
    deadline: float = math.inf
    # The version of TensorFlow that gave the truth, if that is not the installed version.
    tensorflow: str = ""
    # Whether the cases may hold numbers of a user's model.
    has_weights: bool = False
    # Whether later runs get the same cases, so that a baseline should record their outcomes.
    has_repeatable_cases: bool = True
    # Whether the cases have only the ops of a user's model.
    is_of_a_model: bool = False
    # Whether a baseline records the run's seed and --examples, as the defaults of later runs.
    sets_defaults: bool = False
    # The coverage that the target has reported so far.
    reached: set[str] = field(default_factory=set)
    # What a resumed campaign continues from: its tally, and its findings with their numbers of cases.
    # A finding under earlier-findings/ has 0 cases.
    earlier: Tally | None = None
    saved: list[tuple[Finding, int]] = field(default_factory=list)
    # The budget for reduction. Without a budget, each failure is reduced before the next case is taken.
    budget: Budget | None = None
    # Saves the source's own state. It is called once every failure has its finding.
    save: Callable[[], None] = lambda: None
