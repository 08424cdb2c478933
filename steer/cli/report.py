import contextlib
from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, StudyFolder, print_json, progress


def command(
    study: StudyFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default report.html in the study.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Serve the page on this host, and keep it fresh.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For --live; by default a free one.")
    ] = None,
    runs: Annotated[
        list[str] | None,
        typer.Option("--run", metavar="RUN", help="Open on this run, and keep it in full detail."),
    ] = None,
    json: Json = False,
) -> None:
    """Write one HTML page that shows every run, and why it was stopped."""
    from steer.errors import SteerError
    from steer.report import html

    if port is not None and not live:
        raise SteerError("--port is for a page that is served; add --live")
    if out or not live:
        with progress("reading runs") as report:
            path = html.write(study, out, runs or (), report)
        print(f"Wrote {path} ({path.stat().st_size / 1e6:.2g} MB). Open it in a browser.")
    if live:
        _serve(study, port or 0, runs[0] if runs else "", json)
    elif json:
        print_json(report=path)


def _serve(study: Path, port: int, first: str, json: bool) -> None:
    from steer.report.live import ReportServer

    with ReportServer(study, port, first) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"The report is at {server.address} until you press Ctrl-C.", flush=True)
        if json:
            print_json(report=server.address)
        server.serve_forever()
