"""The examples' READMEs, command by command, on the real solvers."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import adapters
from steer.series import Series
from steer.stopping.forecast import errors
from steer.study import sources, spec_file
from steer.study.store import Store
from tests.support import ROOT, shell


def until_stopped(name, tmp_path):
    """Gives the study, the stopped run, and the README's commands that finish it."""
    unwanted = shutil.ignore_patterns("jobs", "runs", "models")
    study = Path(shutil.copytree(ROOT / "examples" / name, tmp_path / name, ignore=unwanted))
    *steps, finish = re.findall(r"```sh\n(.*?)```", (study / "README.md").read_text(), re.DOTALL)
    said = shell(study, "".join(steps))
    run = Store(study).load("run-0020")
    assert run.record.status == "stopped", said
    assert "it will save its state" in said and "training in the background" in said
    return study, run, finish


def assert_within_tolerance(study, run, finished):
    _, (truth, _, _) = sources.read(spec_file.load(study), finished)
    assert truth.times[-1] == run.record.end > run.record.simulated_until
    rest = Series(run.forecast.times, run.forecast.mean)
    missed = errors(run.record.quantities, rest, truth, int((truth.times <= rest.times[0]).sum()))
    assert all(missed[quantity.name] < quantity.tolerance for quantity in run.record.quantities), (
        missed
    )
    return truth


def test_openfoam_is_stopped_rightly_and_restarts_from_its_state(tmp_path, needs):
    needs("blockMesh", "buoyantBoussinesqPimpleFoam")
    study, run, finish = until_stopped("openfoam", tmp_path)
    control = "system/controlDict"
    assert (study / "jobs/new" / control).read_bytes() == (study / "case" / control).read_bytes()

    shell(study, "./prepare.sh whole 304.5 2.5e-5; cd jobs/whole; buoyantBoussinesqPimpleFoam")
    truth = assert_within_tolerance(study, run, study / "jobs/whole")

    assert "proves right" in shell(study, finish)
    resumed = Store(study).load("run-0020")
    assert len(list(study.glob("jobs/new/postProcessing/probes/*"))) == 2  # it did not start afresh
    np.testing.assert_allclose(resumed.rows.values["T_probe"], truth.values["T_probe"], atol=1e-3)


def test_lammps_is_stopped_rightly_and_restarts_from_its_state(tmp_path, needs):
    needs("lmp")
    study, run, finish = until_stopped("lammps", tmp_path)
    assert run.record.block == 2 and not (study / "jobs/new/STEER_STOP").exists()

    (whole := study / "jobs/whole").mkdir()
    subprocess.run(run.record.command, cwd=whole, check=True)
    truth = assert_within_tolerance(study, run, whole)
    np.testing.assert_array_equal(
        run.rows.values["energy"], truth.values["energy"][: len(run.rows)]
    )

    shell(study, finish)
    restart = adapters.read_file(study / "jobs/new/log.lammps").values
    assert restart[0, 0] == run.record.simulated_until
    assert restart[0, 2] == pytest.approx(run.rows.values["energy"][-1])
    assert Store(study).load("run-0020").record.status == "completed"
