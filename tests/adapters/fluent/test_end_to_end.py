"""examples/fluent, with the stand-in: learning from ASCII exports, and stopping a live run."""

import contextlib
import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.interpolate import make_interp_spline

from adapters import Frames, read_file, read_run
from steer import Study
from steer.study.frames import RunFrames
from steer.study.store import Store
from tests import fluent_standin
from tests.support import ROOT

EXAMPLE = ROOT / "examples/fluent"
FLUENT = ("fluent", "2ddp", "-g", "-t1", "-i", "run.jou")
QUICK = "surrogate: gaussian\nstopping: {risk: 10%, audit: 0}\ntraining: {automatic: false}\n"


def steer(folder, command, *arguments):
    path = os.pathsep.join(map(str, [EXAMPLE / "standin", Path(sys.executable).parent]))
    environment = {
        **os.environ,
        "PATH": f"{path}{os.pathsep}{os.environ['PATH']}",
        "STANDIN_STEP_SECONDS": "0.4",
        "STANDIN_SAVE_SECONDS": "0.5",
    }
    words = [sys.executable, "-m", "steer", command, "--json", *map(str, arguments)]
    done = subprocess.run(words, cwd=folder, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


def prepared(study, run, power, speed):
    subprocess.run(["./prepare.sh", run, power, speed], cwd=study, check=True)
    return study / "jobs" / run


def finished(folder):
    with contextlib.chdir(folder), pytest.raises(SystemExit, match=r"^0$"):
        fluent_standin.main(FLUENT)
    return folder


@pytest.fixture
def study(tmp_path):
    """The example's study, trained. It has half as many steps."""
    for name in ("points.csv", "prepare.sh"):
        shutil.copy(EXAMPLE / name, tmp_path)
    journal = (EXAMPLE / "run.jou").read_text().replace("time-step 0.1", "time-step 0.2")
    (tmp_path / "run.jou").write_text(journal.replace("iterate 100", "iterate 50"))
    (tmp_path / "study.yaml").write_text((EXAMPLE / "study.yaml").read_text() + QUICK)
    with (tmp_path / "points.csv").open() as file:
        jobs = [finished(prepared(tmp_path, **point)) for point in csv.DictReader(file)]
    imported, _ = steer(tmp_path, "import", ".", "--params", "points.csv", *jobs)
    assert imported["imported"] == len(jobs)
    Study.open(tmp_path).train()
    return tmp_path


def test_study_learns_from_exports_and_stops_a_live_run_within_tolerance(study):
    spec = yaml.safe_load((study / "study.yaml").read_text())
    job = finished(prepared(study, "new", "120", "1.5"))  # its files stay, to be passed over
    truth = read_run(job, ["outlet-temperature"], None, ())
    exports = read_run(job, ["temperature"], None, (), Frames(on_mesh=True))

    point = ("--set", "power=120", "--set", "speed=1.5")
    result, said = steer(job, "run", study, *point, "--", *FLUENT)

    assert result["status"] == "stopped", said
    steps, time, _ = read_file(job / "outlet_1_1.out").values[-1]
    assert time - 0.3 < result["simulated_until"] < truth.times[-1] - 1
    saved = job / f"checkpoint-{steps:05.0f}.dat"
    assert saved.read_text() == f"(0 whole)\n(time-step {steps:.0f})\n"
    assert {path.name for path in job.glob("steer-*")} <= {"steer-result.json"}
    assert "no rows" not in said
    run = Store(study).load(result["run"])
    simulated, expected = len(run.rows.times), truth.values["outlet-temperature"]
    tolerances = {name: quantity["tolerance"] for name, quantity in spec["quantities"].items()}
    np.testing.assert_array_equal(run.rows.values["outlet"], expected[:simulated])
    forecast = make_interp_spline(run.forecast.times, run.forecast.mean["outlet"], k=1)
    rest = expected[simulated:]
    assert np.abs(forecast(truth.times[simulated:]) - rest).max() < tolerances["outlet"]
    assert np.abs(expected[simulated - 1] - rest).max() > tolerances["outlet"]  # no plateau
    stored = RunFrames.of(study, result["run"])
    frames = list(stored.to_the_end(stored.later_times()))
    seen = sum(not frame.is_forecast for frame in frames)
    found, true = np.array([f.values["temperature"] for f in frames]), exports.values["temperature"]
    assert seen <= simulated / 2  # the report has a row for each step, and all of them are kept
    np.testing.assert_array_equal(found[:seen], true[:seen])
    assert np.abs(found - true).max() < tolerances["temperature"]
    assert np.abs(true[seen - 1] - true[seen:]).max() > tolerances["temperature"]
