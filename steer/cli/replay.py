from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from steer.cli.common import Json, StudyFolder, print_json, print_table, progress

if TYPE_CHECKING:
    from steer.forecasting.model_store import ModelMetadata
    from steer.stopping.replay import Outcome

_KEPT_IN_A_REFIT = 0.8  # of the runs


def command(
    study: StudyFolder,
    refit: Annotated[
        bool, typer.Option("--refit", help="Judge each fifth by a whole new study of the rest.")
    ] = False,
    json: Json = False,
) -> None:
    """Show what stopping would have done to finished runs that the model did not see."""
    from steer import Study
    from steer.running.messages import promise
    from steer.running.readiness import Readiness
    from steer.stopping.replay import OTHER_TOLERANCES, wrong_interval

    opened = Study.open(study)
    with progress("training") as report:
        current = opened.model(report)
    model, readiness = current.metadata, Readiness.of_case(opened.history(), current)
    replay = model.replay
    if refit:
        from steer.forecasting.refit import refitted

        with progress("refitting") as report:
            outcome = refitted(opened.folder, opened.spec, opened.history(), report)
        replay = replace(replay, steer=outcome)
    outcome = replay.steer
    print(*promise(model.problem, model.rule), sep="\n")
    _print_outcome(outcome)
    print_table(
        ("rule", "saved", "stopped", "wrong", "worst miss"),
        [
            (name, f"{one.saved:.0%}", str(one.stopped), str(one.wrong), one.worst_miss)
            for name, one in replay.named().items()
        ],
    )
    _print_notes(model, outcome if refit else None)
    if readiness.by_the_prior:
        print("\nThis replay is of the study's own model, which is not in use.")
        print(*readiness.lines, sep="\n")
    if json:
        others = zip(OTHER_TOLERANCES, replay.other_tolerances, strict=True)
        print_json(
            **_fields(outcome),
            wrong_interval=wrong_interval(outcome.wrong, outcome.runs),
            wrong_of_stopped_interval=wrong_interval(outcome.wrong, outcome.stopped),
            tolerances={quantity.name: quantity.tolerance for quantity in model.problem.quantities},
            other_tolerances=[{"factor": factor, **_fields(one)} for factor, one in others],
            plateau=replay.plateau and _fields(replay.plateau),
            parameters_alone=replay.parameters_only and _fields(replay.parameters_only),
            noise=replay.noise,
            rule=readiness.rule_name,
        )


def _fields(outcome: "Outcome") -> dict[str, object]:
    return {name: getattr(outcome, name) for name in ("runs", "stopped", "wrong", "saved", "worst")}


def _print_outcome(outcome: "Outcome") -> None:
    from steer.stopping.replay import wrong_interval

    print(f"\n{outcome.sentence}")
    for count, which in ((outcome.runs, "all runs"), (outcome.stopped, "the stopped runs")):
        if count:
            low, high = wrong_interval(outcome.wrong, count)
            share = outcome.wrong / count
            print(f"  {share:.1%} of {which} (95% interval {low:.1%} to {high:.1%})")
    print()


def _print_notes(model: "ModelMetadata", refitted: "Outcome | None") -> None:
    from steer.stopping.calibration import runs_needed
    from steer.stopping.replay import caveat

    needed = runs_needed(model.risk)
    if refitted is None:
        print(f"\n{caveat(model.calibration, model.risk)}")
    else:
        print(
            "\nOnly the first row is refitted. The others are of the study's own model, on the "
            f"{model.replay.steer.runs} runs that calibrated it."
        )
        if refitted.runs * _KEPT_IN_A_REFIT < needed:
            print(f"A refit keeps four runs in five, and stops none with fewer than {needed}.")
    for quantity in model.problem.quantities:
        noise = model.replay.noise[quantity.name]
        if noise > quantity.tolerance:
            print(
                f"The tolerance of {quantity.name}, {quantity.amount(quantity.tolerance)}, is "
                f"below the runs' own noise, about {quantity.amount(noise)}: no forecast can meet "
                "it. Widen it, or use `measure: average`."
            )
