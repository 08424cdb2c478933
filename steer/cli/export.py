from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, StudyFolder, print_json, progress

_OUT_HELP = (
    "For images, OUT.h5 or ParaView's OUT.xdmf. For one run's fields on their mesh, "
    "FOLDER/case.foam or FOLDER/run.pvd, in a new folder."
)


def command(
    study: StudyFolder,
    out: Annotated[Path, typer.Argument(metavar="OUT.csv", help=_OUT_HELP)],
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="Write only this run.")
    ] = None,
    json: Json = False,
) -> None:
    """Write one row for each run and time, simulated or forecast; or one run's fields."""
    from steer.study import spec_file
    from steer.study.io import exporting, mesh_export

    spec = spec_file.load(study)
    with progress("exporting") as report:
        if mesh_export.writes(out):
            exported = mesh_export.export(study, out, run, report)
            rows, sentence = exported.rows, exported.sentence(out)
        else:
            rows = exporting.export(study, spec, out, report, run)
            sentence = f"Wrote {rows} rows to {out}."
    print(sentence)
    if json:
        print_json(rows=rows)
