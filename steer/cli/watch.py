import os
from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, ServerAddress, Settings, StudyFolder, print_json


def command(
    study: StudyFolder,
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="Where the solver runs.")
    ] = Path(),
    settings: Settings = None,
    stop: Annotated[
        bool, typer.Option("--stop", help="Stop the solver once the rest is predictable.")
    ] = False,
    server: ServerAddress = None,
    same_case: Annotated[
        bool, typer.Option("--same-case", help="A changed command or input is the same case.")
    ] = False,
    json: Json = False,
) -> None:
    """Follow a solver that is already running, and forecast the rest of its run."""
    from steer.running.threads import load_numpy_with_one_thread

    load_numpy_with_one_thread()
    from steer.errors import SteerError
    from steer.running.request import RunRequest
    from steer.running.watching.command import watch
    from steer.serving.protocol import checked_address
    from steer.study import points, spec_file

    spec = spec_file.load(study)
    point = points.checked(spec, points.settings(settings or ()))
    if not folder.is_dir():
        raise SteerError(f"{folder} is no folder; name the one in which the solver runs")
    address = checked_address(server) if server else None
    study = study.absolute()
    os.chdir(folder)
    fields, code = watch(study, spec, RunRequest(point, server=address, same_case=same_case), stop)
    if json:
        print_json(**fields)
    raise typer.Exit(code)
