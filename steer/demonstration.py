"""The steps of `steer demo`, on the bundled diffusion solver."""

import contextlib
import logging
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from adapters import solvers
from steer.api import Study
from steer.errors import SteerError
from steer.running.process.reaper_client import Reaper
from steer.running.request import RunRequest
from steer.running.wrapper import Wrapper
from steer.study import spec_file
from steer.study.record import Run

FIRST_POINTS = {"D": 1.1, "dx": 1e-4}, {"D": 2.6, "dx": 3e-5}
POINT = {"D": 1.34, "dx": 2.5e-6}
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


def record_first_runs(study: Study) -> None:
    for point in FIRST_POINTS[len(study.history().whole) :]:
        whole_run(study, point)


def live_run(study: Study) -> Run:
    settings = [word for name, value in POINT.items() for word in ("--set", f"{name}={value}")]
    command = sys.executable, "-P", "-m", "steer", "solve", "diffusion", *settings
    work = study.folder / "work"
    work.mkdir(exist_ok=True)
    request = RunRequest(POINT, command=(*command, "--out", "total.csv"))
    with contextlib.chdir(work), contextlib.closing(Reaper()) as reaper:
        run, code = Wrapper(study.folder, study.spec, request).run(reaper)
    if run is None or code:
        raise SteerError(f"the demo's solver ended with code {code}; see the messages above")
    return run


def whole_run(study: Study, point: Mapping[str, float]) -> float:
    """Gives the total at its end. As a shadow run, it shows in the report over its forecast."""
    with _quietly(), study.attach(point, shadow=True) as run:
        for time, state in solvers.load("diffusion").run(point):
            run.report(time, **state)
    return float(state["total"])


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
