"""The examples' READMEs, command by command, on the real solvers.

Each test makes its copy of an example cheaper: coarser or shorter runs. The commands and the
tolerances stay as they are.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import adapters
from adapters.openfoam.fields import TimeFolders
from steer import Study
from steer.series import Series
from steer.stopping import audits
from steer.study import sources, spec_file
from steer.study.frames import RunFrames
from steer.study.store import Store
from tests.support import ROOT, edit, shell

NEW_RUN = "run-0003"

# Work that changes no result. Done every few steps, it leaves steer time to stop a short run.
LAMMPS_BALLAST = """\
variable every getenv BALLAST_EVERY
compute order all orientorder/atom
compute ballast all reduce sum c_order[1]
fix ballast all ave/time ${every} 1 ${every} c_ballast
"""
OPENFOAM_BALLAST = 'Q{} {{ type Q; libs ("libfieldFunctionObjects.so"); writeControl none; }}\n'


def commands_in(readme):
    """Each block of shell commands."""
    return re.findall(r"```sh\n(.*?)```", readme.read_text(), re.DOTALL)


def copy_of(name, tmp_path):
    unwanted = shutil.ignore_patterns("jobs", "runs", "models")
    return Path(shutil.copytree(ROOT / "examples" / name, tmp_path / name, ignore=unwanted))


def coarsen_cavity(case):
    """Halve the OpenFOAM case's cells in each direction, and its steps."""
    for cells in (4, 8, 14):
        edit(case / "system/blockMeshDict", f"({cells} 26 1)", f"({cells // 2} 14 1)")
    edit(case / "system/controlDict", "deltaT 0.05;", "deltaT 0.1;")
    edit(case / "system/controlDict", "writeInterval 2000;", "writeInterval 1000;")
    edit(case / "system/controlDict", "writeInterval 10;", "writeInterval 5;")


def shorten_quench(study):
    """Run LAMMPS for a quarter of the steps. A quicker bath keeps the average's noise as it was."""
    for name in ("in.quench", "in.resume"):
        edit(study / name, "${Tq} 3.0", "${Tq} 0.75")
        edit(study / name, "thermo 100", "thermo 25")
    edit(study / "in.quench", "run 40000", LAMMPS_BALLAST + "run 10000")
    edit(study / "in.resume", "run 40000", "run 10000")
    edit(study / "study.yaml", "end: 40000", "end: 10000")
    edit(study / "README.md", "./job.sh new", "BALLAST_EVERY=4 ./job.sh new")


def follow_until_stopped(study):
    """Give the stopped run, and the README's last commands, which finish it."""
    *steps, finish = commands_in(study / "README.md")
    said = shell(study, "".join(steps))
    run = Store(study).load(NEW_RUN)
    assert (run.record.status, run.record.rule) == ("stopped", "prior"), said
    assert "it will save its state" in said and not (study / "models").exists()
    return run, finish


def assert_within_tolerance(study, run, folder_of_whole_run):
    (truth, _, _), _, _ = sources.read(spec_file.load(study), folder_of_whole_run)
    assert truth.times[-1] == run.record.end > run.record.simulated_until
    rest = Series(run.forecast.times, run.forecast.mean)
    audit = audits.of_forecast(run.record.quantities, rest, {}, truth, rest.times[0])
    assert audit.errors and not audit.wrong, audit
    return truth


def test_openfoam_is_stopped_rightly_and_restarts_from_its_state(tmp_path, needs):
    needs("blockMesh", "buoyantBoussinesqPimpleFoam")
    study = copy_of("openfoam", tmp_path)
    coarsen_cavity(study / "case")

    run, finish = follow_until_stopped(study)

    control = "system/controlDict"
    assert (study / "jobs/new" / control).read_bytes() == (study / "case" / control).read_bytes()
    shell(study, "./prepare.sh whole 304.5 2.5e-5; cd jobs/whole; buoyantBoussinesqPimpleFoam")
    truth = assert_within_tolerance(study, run, study / "jobs/whole")

    assert "proves right" in shell(study, finish)
    resumed = Store(study).load(NEW_RUN)
    assert len(list(study.glob("jobs/new/postProcessing/probes/*"))) == 2  # it did not start afresh
    np.testing.assert_allclose(resumed.rows.values["T_probe"], truth.values["T_probe"], atol=1e-3)


def test_lammps_is_stopped_rightly_and_restarts_from_its_state(tmp_path, needs, monkeypatch):
    needs("lmp")
    study = copy_of("lammps", tmp_path)
    shorten_quench(study)
    monkeypatch.setenv("BALLAST_EVERY", "10000")

    run, finish = follow_until_stopped(study)

    assert run.record.block == 2 and not (study / "jobs/new/STEER_STOP").exists()
    whole = study / "jobs/whole"
    whole.mkdir()
    subprocess.run(run.record.command, cwd=whole, check=True)
    truth = assert_within_tolerance(study, run, whole)
    energy = run.rows.values["energy"]
    np.testing.assert_array_equal(energy, truth.values["energy"][: len(energy)])

    shell(study, finish)
    restart = adapters.read_file(study / "jobs/new/log.lammps").values
    assert restart[0, 0] == run.record.simulated_until
    assert restart[0, 2] == pytest.approx(energy[-1])
    assert Store(study).load(NEW_RUN).record.status == "completed"


def test_cooled_chip_is_optimised_by_a_campaign_and_by_optuna(tmp_path, needs):
    needs("blockMesh", "simpleFoam")
    study = copy_of("optimisation", tmp_path)
    mesh = study / "case/system/blockMeshDict"
    mesh.write_text(
        re.sub(r"\((\d+) 40 1\)", lambda n: f"({int(n[1]) // 4} 10 1)", mesh.read_text())
    )
    edit(study / "README.md", "--runs 30", "--runs 2 --sampler sobol --json >found.json")
    edit(study / "with_optuna.py", "TRIALS = 30", "TRIALS = 1")

    shell(study, "".join(commands_in(study / "README.md")))

    best = json.loads((study / "found.json").read_text().splitlines()[-1])["best"]
    runs = Store(study).records()
    assert len(runs) == 4 and all(run.final for run in runs)
    allowed = [run.final for run in runs[:2] if run.final["pressure_drop"].value < 0.6]
    assert best["final"]["T_chip"]["value"] == min(final["T_chip"].value for final in allowed)
    assert runs[3].parameters == runs[2].parameters and runs[3].status == "completed"


def test_openfoam_bodies_are_meshed_anew_and_a_world_model_stops_a_run(tmp_path, needs):
    """Twelve coarse runs teach less than the example's forty, so the risk is higher."""
    needs("snappyHexMesh", "extrudeMesh", "buoyantBoussinesqPimpleFoam")
    study = copy_of("bodies", tmp_path)
    spec, readme = study / "study.yaml", study / "README.md"
    edit(spec, "cells: 60", "cells: 20")
    edit(spec, "{audit: 0}", "{audit: 0, risk: 30%}\nworld: {pixels: 16, steps: 200}")
    edit(readme, "--runs 40", "--runs 12")
    edit(readme, "run-0041", "run-0013")
    *first, last_run, export = commands_in(readme)

    shell(study, "".join(first))
    control, ballast = study / "case/system/controlDict", map(OPENFOAM_BALLAST.format, range(2500))
    control.write_text(f"{control.read_text()}functions {{ {''.join(ballast)} }}")
    said = shell(study, last_run + export)

    *known, new = Store(study).records()
    assert new.status == "stopped" and new.simulated_until < 9, said
    meshes = {RunFrames.of(study, one.run).mesh_digest() for one in (*known, new)}
    assert len(meshes) == 13
    assert Study.open(study).model().metadata.settings["cell_kind"] == "world"
    whole = shutil.copytree(study / "runs" / new.run / "work", tmp_path / "whole")
    edit(whole / "system/controlDict", "functions", "unused")
    edit(whole / "system/controlDict", "startFrom latestTime", "startFrom startTime")
    shell(whole, "rm -r [1-9]* 0.*; buoyantBoussinesqPimpleFoam")
    exported, truth = (frames_after(new, case) for case in (study / "rest", whole))
    assert [frame.time for frame in exported] == [frame.time for frame in truth]
    for quantity in new.quantities:
        name, mesh = quantity.name, truth[0].mesh
        pairs = zip(exported, truth, strict=True)
        errors = [mesh.mean(np.abs(one.values[name] - true.values[name])) for one, true in pairs]
        assert 0 < np.mean(errors) < quantity.tolerance


def frames_after(stopped, case):
    frames = TimeFolders(case, [quantity.name for quantity in stopped.quantities]).read(final=True)
    return [frame for frame in frames if frame.time > stopped.simulated_until + 1e-3]
