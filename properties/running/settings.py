"""What the user asks of a run."""

from dataclasses import dataclass, field
from pathlib import Path

from shapesmith.properties.targets import DEFAULT_TIMEOUT


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Without a `seed`, it is the baseline's, or 0. The target of `against` stands in for a baseline."""

    target: str = "reference"
    python: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    cover: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    ops: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    seed: int | None = None
    strict: bool = False
    half_precision: bool = False
    baseline: Path | None = None
    update_baseline: bool = False
    against: str | None = None
    against_python: str | None = None
