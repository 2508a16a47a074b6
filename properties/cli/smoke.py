"""`shapesmith smoke`: a self-test for a new adapter."""

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.text import key_values
from shapesmith.properties.targets import DEFAULT_TIMEOUT


def smoke(
    target: options.Target = "reference",
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    python: options.Python = None,
    option: options.Option = None,
) -> None:
    """Try an adapter on a few trivial graphs, to spot mixed-up layouts, names and dtypes."""
    from shapesmith.properties.oracle.client import Oracle

    with Oracle() as oracle:
        from shapesmith.properties.graph.ops import SOURCES
        from shapesmith.properties.reports.sentences import some
        from shapesmith.properties.reports.terminal import say
        from shapesmith.properties.running.plan import plan, similar_ops
        from shapesmith.properties.running.smoke import advice, hints, probes
        from shapesmith.properties.strategies.recipes import RECIPES
        from shapesmith.properties.targets.target import Target
        from shapesmith.properties.verdicts.judge import Judge
        from shapesmith.properties.verdicts.trial import fails
        from shapesmith.reference.importing import registry

        with Target(target, timeout=timeout, python=python, options=key_values(option)) as importer:
            handshake, failures, evidence = importer.handshake, [], set[str]()
            say(f"Trying {handshake.name} {handshake.version}.", "bold")
            if unknown := sorted(set(handshake.ops or ()) - RECIPES.keys()):
                say(f"The target declares {some(unknown)}, which shapesmith cannot generate.")
            for op in (op for op in unknown if not registry.lookup(op)):
                if near := [other for other in similar_ops(op) if other not in (handshake.ops or ())]:
                    say(f"For {op}, did you mean {' or '.join(near)}?")
            planned = plan(handshake)
            judge = Judge(importer, oracle, planned.scope.without)
            for name, case in probes(planned).items():
                try:
                    trial = judge.trial(case)
                except UsageError as error:
                    raise UsageError(
                        f"On {name}, where it is asked for {', '.join(case.outputs)}: {error}"
                    ) from None
                evidence.update(trial.evidence())
                if fails(trial.verdict, strict=False):
                    failures.append(trial)
                    say(f"FAILED    {name}: {trial.reason()}", "red")
                    for line in [*repr(case).splitlines(), *dict.fromkeys(hints(trial))]:
                        say(f"          {line}")
                elif trial.verdict in ("unsupported", "vaguer"):
                    label = "vague" if trial.verdict == "vaguer" else "declined"
                    say(f"{label:<10}{name}: {trial.reason()}")
                else:
                    say(f"ok        {name}", "green")
                if trial.verdict == "timeout":
                    break
    has_evidence = bool(evidence.difference(SOURCES))
    if failures:
        for line in dict.fromkeys(advice(trial, has_evidence) for trial in failures):
            say(line, "bold red")
    elif has_evidence:
        say("The adapter works on these. Next: shapesmith check", "bold green")
    else:
        say("No evidence at all: the target never gave a correct shape of known rank.", "bold red")
    raise typer.Exit(bool(failures) or not has_evidence)
