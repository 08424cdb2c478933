"""Options and ways of printing that the commands share."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Json = Annotated[bool, typer.Option("--json", help="End the output with one line of JSON.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N, for the models.")]
ServerAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this `steer serve`.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A parameter's value.")
]
TimeOption = Annotated[
    str | None,
    typer.Option("--time", metavar="COLUMN", help="The time column, or `row` to count the rows."),
]
HeaderOption = Annotated[
    str | None,
    typer.Option(
        "--header", metavar="LINE", help="A plain table's header: its line, its names, or `none`."
    ),
]
RowsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--rows", metavar="WHICH", help="A plain table's rows: probe=2, lines 12-400, or `last`."
    ),
]

# Where there is no terminal to draw a bar on, progress is printed in lines.
_FIRST_LINE_SECONDS = 1.0
_LINE_SECONDS = 5.0


def print_json(**fields: object) -> None:
    """NaN and infinity become null."""
    import msgspec

    print(msgspec.json.encode(fields, enc_hook=str).decode(), flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


@contextmanager
def progress(what: str) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the share done. Nothing shows until it is called."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(what, total=1, visible=False)
            yield lambda share: bar.update(task, completed=share, visible=True)
        return
    next_line = time.monotonic() + _FIRST_LINE_SECONDS

    def report(share: float) -> None:
        nonlocal next_line
        if time.monotonic() > next_line:
            next_line = time.monotonic() + _LINE_SECONDS
            logging.getLogger("steer").info("%s: %.0f%%", what, 100 * share)

    yield report
