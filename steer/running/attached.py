"""`study.attach`: a runner inside a Python solver."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import Self

from numpy.typing import ArrayLike

from adapters import OtherColumns
from steer.errors import SteerError
from steer.running.ending import Ending
from steer.running.request import RunRequest
from steer.running.runner import Runner
from steer.series import Array, Series
from steer.stopping.forecast import Answer, Forecast
from steer.study import sources
from steer.study.record import Run, Source, Status
from steer.study.spec import Spec

log = logging.getLogger("steer")


class AttachedRun:
    """Call `report` after each step, and leave the loop when it returns true.

    After the `with` block, `status`, `reason`, `final` and `forecast` say how it ended.
    """

    def __init__(self, study: Path, spec: Spec, request: RunRequest, mask: Array | None) -> None:
        self._launch = study, spec, request
        self._mask = mask  # 1 in solids
        self._runner: Runner | None = None
        self._run: Run | None = None
        self._watching = True
        self._others = OtherColumns()

    def __enter__(self) -> Self:
        try:
            self._runner = Runner(*self._launch, began=time.monotonic())
            self._runner.keep(self._others)
        except OSError as error:
            self._give_up(error)
        return self

    def report(self, time: float, /, **values: ArrayLike) -> bool:
        """Give each quantity at `time`. At a checkpoint this waits for the forecast.

        Further numbers are kept, for quantities that the study may get later.
        """
        if self._runner is None or not self._watching:
            return False
        try:
            row = {name: [value] for name, value in values.items()}
            rows = sources.given(self._launch[1], [time], row)
            if self._mask is not None:
                _check_fits(self._mask, rows)
            sources.keep_given(self._launch[1], time, values, self._others)
            return _step(self._runner, rows, self._mask)
        except Exception as error:  # whatever it is, it must not cost the user the run
            if isinstance(error, SteerError) and not len(self._runner.rows):
                raise  # at the first row, no work is lost yet
            self._give_up(error)
            return False

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        ending = Ending(obeyed=True)
        if isinstance(error, KeyboardInterrupt):
            ending = Ending(130, interruption="Ctrl-C")
        elif error is not None and not (isinstance(error, SystemExit) and not error.code):
            ending = Ending(1, error=f"raised {error!r}")
        try:
            self._run = self._runner.finish(ending) if self._runner else None
        except Exception as fault:  # the solver's own result still stands
            log.warning("steer could not close its record of the run: %r", fault)

    @property
    def run(self) -> str | None:
        """Its name in the study."""
        return self._runner.record.run if self._runner else None

    @property
    def status(self) -> Status:
        return self._run.record.status if self._run else "running"

    @property
    def reason(self) -> str:
        return self._run.record.reason if self._run else ""

    @property
    def final(self) -> Mapping[str, Answer]:
        return self._run.record.final if self._run else {}

    @property
    def forecast(self) -> Forecast | None:
        """Of a stopped run."""
        return self._run.forecast if self._run and self.status == "stopped" else None

    def _give_up(self, error: Exception) -> None:
        self._watching = False
        log.warning("steer has stopped watching, and the solver runs on: %r", error)


def _check_fits(mask: Array, rows: Series) -> None:
    """The mask must lie on the grid of one of the quantities."""
    shapes = {name: values.shape[1:] for name, values in rows.values.items() if values.ndim > 1}
    if mask.shape in shapes.values():
        return
    if not shapes:
        raise SteerError("a mask marks the solids in images, and no quantity is one; leave it out")
    found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
    raise SteerError(
        f"the mask has the shape {mask.shape}, and the images {found}; give it on the same grid"
    )


def _step(runner: Runner, rows: Series, mask: Array | None) -> bool:
    runner.add(rows, Source(), mask)
    if stop := runner.may_stop() and runner.prepare_stop() is not None:
        runner.asked()
    return stop
