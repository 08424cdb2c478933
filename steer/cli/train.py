from typing import Annotated

import typer

from steer.cli.common import Device, Json, StudyFolder, print_json, progress


def command(
    study: StudyFolder,
    minutes: Annotated[
        float | None, typer.Option(metavar="M", min=0.001, help="Take about this long at most.")
    ] = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Fit and calibrate a model now."""
    from steer import Study
    from steer.forecasting.dataset import too_few
    from steer.forecasting.history import FEWEST_RUNS
    from steer.running.messages import promise
    from steer.stopping.decision import needs_runs

    opened = Study.open(study)
    history, card = opened.history(), None
    if len(history.whole) < FEWEST_RUNS:
        print(f"Nothing was trained: {too_few(len(history.whole), history)}.")
    else:
        with progress("training") as report:
            card = opened.train(minutes, report, device).card
        print(f"Trained on {card.runs} runs in {card.seconds:.0f} s.", *promise(card), sep="\n")
    missing = card.missing if card else history.missing
    print(f"The study {needs_runs(missing)}." if missing else "Runs can now be stopped.")
    if json:
        print_json(
            runs=card.runs if card else len(history.whole),
            can_stop=not missing,
            runs_needed=missing,
            tolerances={quantity.name: quantity.tolerance for quantity in card.quantities}
            if card
            else {},
            seconds=card.seconds if card else 0.0,
        )
