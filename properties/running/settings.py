"""What the user asks of a run."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from shapesmith.properties.targets import DEFAULT_TIMEOUT
from shapesmith.properties.targets.target import Target


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The command-line options of a run, under the names of their flags.

    `seed` and `examples` default to those of the baseline. The target that `against` names takes the place of
    a baseline.
    """

    target: str = "reference"
    python: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    cover: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    ops: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    seed: int | None = None
    examples: int | None = None
    strict: bool = False
    half_precision: bool = False
    baseline: Path | None = None
    update_baseline: bool = False
    against: str | None = None
    against_python: str | None = None
    cache: bool = False
    reduce_all: bool = False

    def target_arguments(self) -> list[str]:
        """Return the arguments that select the same target, with the same options, in another command."""
        python = ["--python", self.python] if self.python else []
        timeout = ["--timeout", f"{self.timeout:g}"] if self.timeout != DEFAULT_TIMEOUT else []
        options = [word for name, value in self.options.items() for word in ("--option", f"{name}={value}")]
        return [self.target, *python, *timeout, *options]


def start_targets(settings: Settings, stack: ExitStack) -> tuple[Target, Target | None]:
    """Start and return the target, and the target of --against if there is one. `stack` closes both."""
    timeout, options = settings.timeout, settings.options
    target = Target(
        settings.target, timeout=timeout, python=settings.python, options=options, cover=settings.cover
    )
    stack.enter_context(target)
    if not settings.against:
        return target, None
    python = settings.against_python or (None if settings.against.startswith("cmd:") else settings.python)
    is_installed = bool(settings.against_python)
    old = Target(settings.against, timeout=timeout, python=python, options=options, is_installed=is_installed)
    return target, stack.enter_context(old)
