from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, Settings, StudyFolder, print_json, progress


def command(
    study: StudyFolder,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A partial run's file or folder.")
    ] = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Forecast the rest of a partial run, or a whole run from its parameters."""
    from adapters.fields.mesh import Frame
    from steer import Study
    from steer.series import NO_ROWS
    from steer.study import points, sources

    opened = Study.open(study)
    point = points.checked(opened.spec, points.settings(settings or ()))
    rows, block, mask = NO_ROWS, None, None
    frames: list[Frame] = []
    if file:
        (rows, source, mask), _, _ = sources.read(opened.spec, file, frames.append)
        block = source.block
    with progress("training") as report:
        forecast = opened.forecast_rows(point, rows, block, report, mask, frames)
    print(forecast.reason)
    for name, answer in forecast.final.items():
        print(answer.phrase(name))
    if json:
        print_json(
            stop=forecast.stop,
            reason=forecast.reason,
            final=forecast.final,
            tolerances=forecast.tolerances,
        )
