"""The steps of `steer demo`, on the bundled diffusion solver."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from scipy.stats import qmc

from adapters import solvers
from steer.api import Study
from steer.errors import SteerError
from steer.running.process.reaper_client import Reaper
from steer.running.request import RunRequest
from steer.running.wrapper import Wrapper
from steer.serving.embedded import EmbeddedServer
from steer.study import spec_file
from steer.study.record import Run

RUNS = 32
TRAINING_MINUTES = 0.25  # this solver is easy to forecast, and a slow machine must not drag on
POINT = {"D": 1.34, "dx": 2.5e-6}
# The ranges in STUDY.
_LEAST_D, _D_WIDTH = 1, 2
_LEAST_DX, _DX_RATIO = 2e-6, 500
STUDY = """\
# Made by `steer demo`.
parameters:
  D: [1, 3]
  dx: {range: [2e-6, 1e-3], scale: log}
time: {end: 1e-3}
quantities:
  total: {tolerance: 0.5%}
stopping: {risk: 5%, audit: 0}
solver: {adapter: table, watch: total.csv}
"""


def prepare(folder: Path) -> Study:
    path = folder / spec_file.NAME
    if path.exists() and path.read_text(encoding="utf-8") != STUDY:
        raise SteerError(f"{folder} holds another study; give the demo a folder of its own")
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(STUDY, encoding="utf-8")
    return Study.open(folder)


def record_history(study: Study, report: Callable[[float], None]) -> None:
    """Runs what is lacking of `RUNS` whole runs, evenly over the parameters' ranges."""
    had = len(study.history().whole)
    with _quietly():
        for done, (d_share, dx_share) in enumerate(qmc.Sobol(2, rng=0).random(RUNS)[had:], had + 1):
            d = _LEAST_D + _D_WIDTH * d_share
            dx = _LEAST_DX * _DX_RATIO**dx_share
            _shadow_run(study, {"D": d, "dx": dx})
            report(done / RUNS)


def train(study: Study, report: Callable[[float], None]) -> None:
    """A model that an earlier demo has left is used again."""
    _with_training(study, minutes=TRAINING_MINUTES).model(report)


@contextlib.contextmanager
def serving(study: Study) -> Iterator[str]:
    """Gives its address. The runs last seconds and not hours, so the server gets a head start."""
    with contextlib.closing(EmbeddedServer(study.folder, study.model().name)) as server:
        server.wait_until_ready()
        yield server.address


def live_run(study: Study, server: str) -> Run:
    settings = [word for name, value in POINT.items() for word in ("--set", f"{name}={value}")]
    command = sys.executable, "-P", "-m", "steer", "solve", "diffusion", *settings
    work = study.folder / "work"
    work.mkdir(exist_ok=True)
    request = RunRequest(POINT, server=server, command=(*command, "--out", "total.csv"))
    with contextlib.chdir(work), contextlib.closing(Reaper()) as reaper:
        run, code = Wrapper(study.folder, study.spec, request).run(reaper)
    if run is None or code:
        raise SteerError(f"the demo's solver ended with code {code}; see the messages above")
    return run


def true_result(study: Study, server: str) -> float:
    """From a shadow run, so that the report shows the truth over its forecast."""
    with _quietly():
        return _shadow_run(study, POINT, server)


def _shadow_run(study: Study, point: Mapping[str, float], server: str | None = None) -> float:
    """Gives the total at its end. No trainer starts, as the demo leaves no process behind."""
    recording = _with_training(study, automatic=False)
    with recording.attach(point, shadow=True, server=server) as run:
        for time, state in solvers.load("diffusion").run(point):
            run.report(time, **state)
    return float(state["total"])


def _with_training(study: Study, **settings: object) -> Study:
    training = study.spec.training.model_copy(update=settings)
    return Study(study.folder, study.spec.model_copy(update={"training": training}))


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
