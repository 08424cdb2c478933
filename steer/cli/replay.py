from typing import TYPE_CHECKING, Annotated

import typer

from steer.cli.common import Json, StudyFolder, print_json, print_table, progress

if TYPE_CHECKING:
    from steer.forecasting.metadata import ModelMetadata
    from steer.stopping.replay import Outcome


def command(
    study: StudyFolder,
    refit: Annotated[
        bool, typer.Option("--refit", help="Judge each fifth by a whole new study of the rest.")
    ] = False,
    json: Json = False,
) -> None:
    """Show what stopping would have done to finished runs that the model did not see."""
    from steer import Study
    from steer.forecasting.model_store import ModelStore, under
    from steer.stopping import replay

    opened = Study.open(study)
    with progress("training") as report:
        card, arrays = ModelStore(study).load(opened.model(report).name)
    ledger = replay.CalibrationTable(**under("ledger", arrays))
    outcome = replay.by_steer(ledger, card.risk)
    if refit:
        from steer.forecasting.refit import refitted

        with progress("refitting") as report:
            outcome = refitted(opened.folder, opened.spec, report)
    others = {size: replay.by_steer(ledger, card.risk, size) for size in replay.OTHER_TOLERANCES}
    plateau, blind = replay.by_plateau(ledger), replay.by_parameters(ledger)
    rules = replay.named(outcome, others, plateau, blind)
    noise = {
        g.name: n * g.tolerance for g, n in zip(card.quantities, ledger.noise.tolist(), strict=True)
    }
    _print_outcome(card, outcome)
    print_table(
        ("rule", "saved", "stopped", "wrong", "worst miss"),
        [
            (name, f"{o.saved:.0%}", str(o.stopped), str(o.wrong), o.worst_miss(card.quantities))
            for name, o in rules.items()
        ],
    )
    _print_notes(card, outcome, noise, refit)
    if json:
        print_json(
            **_fields(card, outcome),
            wrong_interval=outcome.interval(outcome.runs),
            wrong_of_stopped_interval=outcome.interval(outcome.stopped),
            tolerances={quantity.name: quantity.tolerance for quantity in card.quantities},
            other_tolerances=[{"factor": size, **_fields(card, o)} for size, o in others.items()],
            plateau=_fields(card, plateau),
            parameters_alone=_fields(card, blind),
            noise=noise,
        )


def _fields(card: "ModelMetadata", outcome: "Outcome") -> dict[str, object]:
    fields = {name: getattr(outcome, name) for name in ("runs", "stopped", "wrong", "saved")}
    names = (quantity.name for quantity in card.quantities)
    return {**fields, "worst": dict(zip(names, outcome.worst_amounts, strict=True))}


def _print_outcome(card: "ModelMetadata", outcome: "Outcome") -> None:
    from steer.running.messages import promise

    print(*promise(card), sep="\n")
    print(f"\nOf {outcome.runs} runs, steer would have stopped {outcome.stopped}", end="")
    print(f" and saved {outcome.saved:.0%} of all simulated time. Wrong stops: {outcome.wrong}.")
    for count, which in ((outcome.runs, "all runs"), (outcome.stopped, "the stopped runs")):
        if count:
            low, high = outcome.interval(count)
            print(
                f"  {outcome.wrong / count:.1%} of {which} (95% interval {low:.1%} to {high:.1%})"
            )
    print()


def _print_notes(
    card: "ModelMetadata", outcome: "Outcome", noise: dict[str, float], refit: bool
) -> None:
    from steer.stopping.calibration import runs_needed

    print()
    if (needed := runs_needed(card.risk)) >= outcome.runs:
        print(f"Each run is judged by the others, so a replay needs {needed + 1} runs to stop any.")
    elif not refit:
        print("Each run's threshold comes from the other runs, which by itself keeps this count of")
        print("wrong stops within the risk. Audits test it on new runs, and --refit on these.")
    for quantity in card.quantities:
        if noise[quantity.name] > quantity.tolerance:
            scatter = quantity.amount(noise[quantity.name])
            print(
                f"The tolerance of {quantity.name}, {quantity.amount(quantity.tolerance)}, is "
                f"below the runs' own noise, about {scatter}: no forecast can meet it. "
                "Widen it, or use `measure: average`."
            )
