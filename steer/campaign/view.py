"""A campaign as it runs: a live table on a terminal, and else a line for each run that ends."""

import contextlib
import logging
import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from steer.campaign.conductor import Conductor
from steer.running.admission import standing_obstacle
from steer.series import Point
from steer.study.totals import Totals, span

_REDRAW_SECONDS = 0.5
_ROWS = 16

log = logging.getLogger("steer")


@contextlib.contextmanager
def showing() -> Iterator[Callable[[Conductor], None]]:
    told, drawn = 0, 0.0
    live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)

    def show(conductor: Conductor) -> None:
        nonlocal told, drawn
        for record in conductor.ended[told:]:
            point = _point(record.parameters)
            log.info("%s (%s) %s: %s", record.run, point, record.status, record.reason)
        told = len(conductor.ended)
        if live.is_started and time.monotonic() - drawn > _REDRAW_SECONDS:
            began = time.monotonic()
            live.update(_panel(conductor), refresh=True)
            drawn = time.monotonic() + 20 * (time.monotonic() - began)

    with live if sys.stderr.isatty() else contextlib.nullcontext():
        yield show


def _point(point: Point) -> str:
    return " ".join(f"{n}={v:g}" if isinstance(v, float) else f"{n}={v}" for n, v in point.items())


def _panel(conductor: Conductor) -> Group:
    books, agenda = conductor.books, conductor.agenda
    table = Table("run", "cores", "role", "", "for", "parameters", box=None)
    table.columns[-1].no_wrap = True
    flights = list(conductor.flights.values())
    for flight in flights[:_ROWS]:
        job, age = flight.launch.job, span(time.time() - flight.launched)
        bar = ProgressBar(1, flight.share, width=16)
        table.add_row(
            Text(flight.run), str(job.cores), flight.role, bar, age, Text(_point(job.point))
        )
    counts = Counter(record.status for record in conductor.ended)
    done = agenda.done_before + len(conductor.ended) - counts["interrupted"]
    busy = sum(flight.launch.job.cores for flight in flights)
    obstacle = standing_obstacle(books.history, books.model)
    lines = (
        f"{done}{f' of {agenda.total:.0f}' if math.isfinite(agenda.total) else ''} runs done, "
        f"{len(flights)} running on {busy} of {conductor.scheduler.size} cores",
        Totals.of(books.records.values(), books.shelf.training_seconds()).phrase(),
        "A model is being trained." if books.training else obstacle or "Runs can be stopped.",
    )
    return Group(table, *map(Text, lines))
