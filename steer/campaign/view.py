"""What the user sees of a campaign as it runs."""

import logging
import math
import sys
import time
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from steer.campaign.manager import Manager
from steer.series import Point
from steer.study.totals import Totals, duration_text

_REDRAW_SECONDS = 0.5
_PAUSE_PER_DRAWING_SECOND = 20  # added to that, so that a large study is drawn less often
_MOST_ROWS = 16
_BAR_WIDTH = 16

log = logging.getLogger("steer")


class CampaignView:
    """This logs a line for each run that ends and, on a terminal, draws a table of live runs."""

    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
        self._runs_logged = 0
        self._next_drawing = 0.0

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self) -> None:
        for record in self._manager.ended[self._runs_logged :]:
            point = _in_words(record.parameters)
            says_status = record.reason.startswith(record.status)
            status = "" if says_status else f"{record.status}: "
            log.info("%s (%s) %s%s", record.run, point, status, record.reason)
            if record.audit and record.audit.wrong:
                log.info("%s: %s", record.run, record.audit.phrase(record.quantities, record.end))
        self._runs_logged = len(self._manager.ended)
        began = time.monotonic()
        if self._live.is_started and began > self._next_drawing:
            self._live.update(Group(self._table(), *map(Text, self._summary())), refresh=True)
            now = time.monotonic()
            self._next_drawing = now + _REDRAW_SECONDS + _PAUSE_PER_DRAWING_SECOND * (now - began)

    def _table(self) -> Table:
        table = Table("run", "cores", "role", "", "for", "parameters", box=None)
        table.columns[-1].no_wrap = True
        for running in list(self._manager.running.values())[:_MOST_ROWS]:
            table.add_row(
                Text(running.run),
                str(running.job.needs.cores),
                running.role,
                ProgressBar(1, running.share, width=_BAR_WIDTH),
                duration_text(time.time() - running.launched),
                Text(_in_words(running.job.point)),
            )
        return table

    def _summary(self) -> list[str]:
        manager = self._manager
        study_cache, job_source = manager.study_cache, manager.job_source
        done = job_source.done_before + len(manager.finished_runs)
        of_total = f" of {job_source.total:.0f}" if math.isfinite(job_source.total) else ""
        busy = sum(running.job.needs.cores for running in manager.running.values())
        counts = (
            f"{done}{of_total} runs done, "
            f"{len(manager.running)} running on {busy} of {manager.scheduler.cores} cores"
        )
        totals = Totals.of(study_cache.records.values(), study_cache.training_seconds)
        stopping = study_cache.readiness.sentence
        if study_cache.training:
            stopping = "A model is being trained."
        return [counts, totals.phrase(), stopping]


def _in_words(point: Point) -> str:
    return " ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in point.items()
    )
