import contextlib
from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, ServerAddress, Settings, StudyFolder, print_json


def command(
    study: StudyFolder,
    solver: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="The usual command.")
    ] = None,
    settings: Settings = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="Only say when it would stop.")] = False,
    server: ServerAddress = None,
    resume: Annotated[
        str | None, typer.Option(metavar="RUN", help="Finish a stopped or interrupted run.")
    ] = None,
    same_case: Annotated[
        bool, typer.Option("--same-case", help="A changed command or input is the same case.")
    ] = False,
    json: Json = False,
) -> None:
    """Run a solver here, and stop it once the rest is predictable."""
    from steer.running.process.reaper_client import Reaper
    from steer.running.threads import load_numpy_with_one_thread

    with contextlib.closing(Reaper()) as reaper:  # it starts while the rest is imported
        load_numpy_with_one_thread()
        from steer.errors import SteerError
        from steer.running import result
        from steer.running.request import RunRequest
        from steer.running.wrapper import Wrapper
        from steer.serving.protocol import checked_address
        from steer.study import points, spec_file

        if not resume:  # so that a refusal leaves no earlier run's answer
            with contextlib.suppress(OSError):
                Path(result.NAME).unlink()
        spec, given = spec_file.load(study), points.settings(settings or ())
        if resume:
            from steer.running.resuming import resumable

            earlier = resumable(study, spec, resume, given)
            point, words = earlier.record.parameters, tuple(solver or earlier.record.command)
        else:
            earlier, point, words = None, points.checked(spec, given), tuple(solver or ())
        if not words:
            raise SteerError(f"there is no command; write steer run {study} ... -- COMMAND")
        address = checked_address(server) if server else None
        request = RunRequest(point, shadow, address, same_case, earlier, words)
        wrapper = Wrapper(study.absolute(), spec, request)
        _, code = wrapper.run(reaper)
    if json:
        print()  # a solver that was stopped may have left half a line
        print_json(**wrapper.result)
    raise typer.Exit(code)
