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

from steer.campaign.manager import Manager
from steer.series import Point
from steer.study.totals import Totals, span

_REDRAW_SECONDS = 0.5
_ROWS = 16

log = logging.getLogger("steer")


@contextlib.contextmanager
def showing() -> Iterator[Callable[[Manager], None]]:
    told, drawn = 0, 0.0
    live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)

    def show(manager: Manager) -> None:
        nonlocal told, drawn
        for record in manager.ended[told:]:
            point = _point(record.parameters)
            log.info("%s (%s) %s: %s", record.run, point, record.status, record.reason)
        told = len(manager.ended)
        if live.is_started and time.monotonic() - drawn > _REDRAW_SECONDS:
            began = time.monotonic()
            live.update(_panel(manager), refresh=True)
            drawn = time.monotonic() + 20 * (time.monotonic() - began)

    with live if sys.stderr.isatty() else contextlib.nullcontext():
        yield show


def _point(point: Point) -> str:
    return " ".join(f"{n}={v:g}" if isinstance(v, float) else f"{n}={v}" for n, v in point.items())


def _panel(manager: Manager) -> Group:
    study_cache, job_source = manager.study_cache, manager.job_source
    table = Table("run", "cores", "role", "", "for", "parameters", box=None)
    table.columns[-1].no_wrap = True
    flights = list(manager.flights.values())
    for flight in flights[:_ROWS]:
        job, age = flight.launch.job, span(time.time() - flight.launched)
        bar = ProgressBar(1, flight.share, width=16)
        table.add_row(
            Text(flight.run), str(job.cores), flight.role, bar, age, Text(_point(job.point))
        )
    counts = Counter(record.status for record in manager.ended)
    done = job_source.done_before + len(manager.ended) - counts["interrupted"]
    busy = sum(flight.launch.job.cores for flight in flights)
    obstacle = study_cache.why_no_stops
    of_total = f" of {job_source.total:.0f}" if math.isfinite(job_source.total) else ""
    lines = (
        f"{done}{of_total} runs done, "
        f"{len(flights)} running on {busy} of {manager.scheduler.size} cores",
        Totals.of(study_cache.records.values(), study_cache.models.training_seconds()).phrase(),
        "A model is being trained." if study_cache.training else obstacle or "Runs can be stopped.",
    )
    return Group(table, *map(Text, lines))
