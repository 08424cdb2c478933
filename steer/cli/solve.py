from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, Settings, print_json


def command(
    solver: Annotated[str, typer.Argument(help="diffusion, radhydro, implosion or convection.")],
    settings: Settings = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=".csv or .h5; by default CSV is printed.")
    ] = None,
    frames: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write one HDF5 file for each time.")
    ] = None,
    fluent: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write one Fluent ASCII export for each time."),
    ] = None,
    json: Json = False,
) -> None:
    """Run a bundled solver, as an ordinary program."""
    from adapters import solvers
    from adapters.solvers import output
    from steer.study import points

    given = points.settings(settings or ())
    values = {name: points.numeric(name, text) for name, text in given.items()}
    chosen = solvers.load(solver)
    mesh = output.Mesh(chosen.mask(values), chosen.fluent_names)
    rows = output.write(chosen.run(values), out, frames, fluent, mesh)
    if json:
        print_json(rows=rows)
