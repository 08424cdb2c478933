from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, StudyFolder, print_json, progress


def command(
    study: StudyFolder,
    out: Annotated[
        Path,
        typer.Argument(metavar="OUT.csv", help="For whole fields, OUT.h5 or ParaView's OUT.xdmf."),
    ],
    json: Json = False,
) -> None:
    """Write one row for each run and time, simulated or forecast."""
    from steer.study import spec_file
    from steer.study.io import exporting

    with progress("exporting") as report:
        rows = exporting.export(study, spec_file.load(study), out, report)
    print(f"Wrote {rows} rows to {out}.")
    if json:
        print_json(rows=rows)
