"""Running the real command, and making studies without it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from steer.forecasting import dataset, history
from steer.series import Series
from steer.study.record import Record, Run, Source, updated_from_rows
from steer.study.spec import Spec
from steer.study.store import Store

ROOT = Path(__file__).parents[1]
STEER = (sys.executable, "-P", "-m", "steer")
TOY = (sys.executable, str(ROOT / "tests/toy_solver.py"))
TOY_STUDY = """\
parameters:
  power: [50, 100]
  rate: [0.2, 0.6]
time: {end: 10}
quantities:
  T: {tolerance: 0.5, unit: K}
stopping: {risk: 5%, audit: 0}
surrogate: gaussian
training: {automatic: false}
solver: {watch: out.csv}
"""


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out.splitlines()[-1])


def steer(*words, cwd=None, code=0, stdin="", **environment):
    done = subprocess.run(
        [*STEER, *map(str, words)],
        cwd=cwd,
        env={**os.environ, **environment},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def shell(folder, commands):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", commands],
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def toy_run(study, *options, power=75, rate=0.4, command=None):
    """The words after `steer`."""
    point = "--set", f"power={power}", "--set", f"rate={rate}"
    return "run", study, *point, "--json", *options, "--", *(command or (*TOY, power, rate))


class Live:
    """A steer command in the background, in a process group of its own as under a shell."""

    def __init__(self, words, folder, **environment):
        self._out, self._err = folder / "steer.out", folder / "steer.err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*STEER, *map(str, words)],
                cwd=folder,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def said(self):
        return self._err.read_text()

    def hear(self, text):
        eventually(lambda: text in self.said(), self.said)

    def result(self):
        code = self.process.wait(120)
        return Result(code, self._out.read_text(), self._err.read_text())


def eventually(condition, explain=lambda: "", seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def made_run(name, point, times, values, end=None, source=None, **fields):
    """An ended run; its launch time is the number in its name."""
    rows = Series(np.asarray(times, float), {k: np.asarray(v, float) for k, v in values.items()})
    fields = {"status": "completed", "role": "history", "launched": float(name)} | fields
    record = Record(
        run=str(name),
        parameters={k: v if isinstance(v, str) else float(v) for k, v in point.items()},
        columns={quantity: quantity for quantity in values},
        end=float(times[-1] if end is None else end),
        **fields,
    )
    return Run(updated_from_rows(record, rows, source or Source()), rows)


def stored(study, text, runs):
    study.mkdir(exist_ok=True)
    (study / "study.yaml").write_text(text)
    store = Store(study)
    for run in runs:
        store.claim([run.record.run])
        store.seal(run)
    return study


def spec_of(parameters, end, quantities, **more):
    given = {"parameters": parameters, "time": {"end": end}, "quantities": quantities}
    return Spec.model_validate({**given, "surrogate": "gaussian", **more})


def history_of(spec, runs):
    return history.review(spec, [run.record for run in runs])


def training_runs(spec, runs):
    return dataset.training_runs(spec, history_of(spec, runs), runs)


def dataset_of(spec, runs):
    return dataset.of_runs(spec, history_of(spec, runs), runs)


def trained(spec, runs):
    """A model, by the trainer's own steps."""
    from steer.forecasting import model_selection  # torch takes seconds to import
    from steer.forecasting.forecaster import TrainingJob

    return model_selection.train(dataset_of(spec, runs), TrainingJob(spec.surrogate))
