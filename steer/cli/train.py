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
    from steer.forecasting.model_store import ModelStore
    from steer.running.messages import interrupted_note, promise
    from steer.running.readiness import Readiness
    from steer.stopping.replay import lacks_runs
    from steer.stopping.rules.calibrated import FEWEST_RUNS
    from steer.study.store import Store

    opened = Study.open(study)
    history, trained = opened.history(), None
    if len(history.whole) < FEWEST_RUNS:
        print(f"Nothing was trained: {too_few(len(history.whole), history)}.")
    else:
        with progress("training") as report:
            trained = opened.train(minutes, report, device).metadata
        print(f"Trained on {trained.runs} runs in {trained.seconds:.0f} s.")
        print(*promise(trained.problem, None), sep="\n")
        if history.interrupted:
            print(interrupted_note(sorted(history.interrupted)))
        if trained.calibration.is_enough:
            print(f"{trained.replay.steer.sentence} `steer replay` has the details.")
        else:
            print(lacks_runs(trained.calibration))
    records = Store(study).records()
    readiness = Readiness.of_study(opened.spec, records, opened.history(), ModelStore(study))
    print(*readiness.lines, sep="\n")
    if json:
        quantities = trained.problem.quantities if trained else ()
        print_json(
            runs=trained.runs if trained else len(history.whole),
            can_stop=not readiness.warm_up,
            runs_needed=readiness.runs_lacking,
            rule=readiness.rule_name,
            tolerances={quantity.name: quantity.tolerance for quantity in quantities},
            seconds=trained.seconds if trained else 0.0,
        )
