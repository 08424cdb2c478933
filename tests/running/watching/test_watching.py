"""`steer watch` beside solvers that the test itself has started."""

import fcntl
import json
import os
import pty
import select
import shutil
import signal
import struct
import subprocess
import termios

import pytest

from steer.forecasting import history
from steer.forecasting.model_store import spec_digest
from steer.study import spec_file
from steer.study.store import Store
from tests import toy_solver
from tests.running.lab import put
from tests.support import STEER, TOY, TOY_STUDY, edit, eventually, steer, stored, toy_run

POINT = "--set", "power=75", "--set", "rate=0.4"
ANSWER = toy_solver.temperature(75, 0.4, toy_solver.END)


@pytest.fixture
def start(work):
    """Starts a solver as its user would, and ends one that a failed test leaves."""
    started = []

    def start(*words, folder=work, **environment):
        with (folder / "log.solver").open("w") as log:
            started.append(
                subprocess.Popen(
                    list(map(str, words)),
                    cwd=folder,
                    env={**os.environ, **environment},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                )
            )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def rows_written(folder, count):
    path = folder / "out.csv"
    eventually(lambda: path.exists() and len(path.read_text().splitlines()) > count)


def test_stop_comes_from_the_rows_so_far_and_is_drawn_in_a_terminal(toy, work, start):
    edit(toy / "study.yaml", "out.csv", "out.csv, stop: {file: STOP}")
    solver = start(*TOY, 75, 0.4, TOY_LAST="60")
    rows_written(work, 61)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
    solver.send_signal(signal.SIGSTOP)  # so that it outlasts a drawing
    watch = subprocess.Popen(
        [*STEER, "watch", toy, work, *POINT, "--stop", "--json"],
        env={**os.environ, "TERM": "xterm", "PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        stderr=theirs,
    )
    os.close(theirs)
    screen = bytearray()

    def shows_the_stop():
        if select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 1 << 16))
        return b"stopping: T" in screen.partition(b"asked to stop")[2]

    eventually(shows_the_stop, screen.decode)
    before_the_solver_ended = json.loads((work / "steer-result.json").read_text())
    assert (work / "STOP").exists()
    solver.send_signal(signal.SIGCONT)
    with pytest.raises(OSError):  # when steer has closed the terminal
        while True:
            screen += os.read(ours, 1 << 16)
    os.close(ours)
    result = json.loads(watch.communicate()[0])

    assert (watch.returncode, result["status"], result["simulated_until"]) == (0, "stopped", 6)
    assert result["final"]["T"]["value"] == pytest.approx(ANSWER, abs=0.5)
    assert before_the_solver_ended == json.loads((work / "steer-result.json").read_text()) == result
    assert all(
        part in screen.decode() for part in ("•••", "╌╌", "forecast: T at the end", "±0.5 K")
    )
    assert sorted(path.name for path in work.iterdir()) == [
        "log.solver",
        "out.csv",
        "steer-result.json",
    ]

    (work / "out.csv").write_text(table(range(101)))  # the user has had it finish
    os.utime(work / "out.csv", (0, 0))
    resumed = steer("watch", toy, work, *POINT, "--json").json
    assert (resumed["run"], resumed["status"]) == (result["run"], "completed")
    assert resumed["check"]["wrong"] is False


def table(rows, power=75):
    times = (toy_solver.END * row / toy_solver.ROWS for row in rows)
    return "time,T\n" + "".join(f"{t},{toy_solver.temperature(power, 0.4, t)}\n" for t in times)


def test_run_that_is_left_and_watched_again_counts_once_and_joins_the_launched_runs(
    tmp_path, work, start, live
):
    study = stored(tmp_path / "study", TOY_STUDY, [])
    launched = steer(*toy_run(study, power=60), cwd=work).json
    solver = start(*TOY, 75, 0.4, TOY_PACE="0.2")
    eventually(lambda: (work / "out.csv").read_text().startswith(table(range(10))))
    words = "watch", study, work, *POINT, "--json"

    def review():
        return history.review(spec_file.load(study), Store(study).records())

    first = live((*words, "--stop"), tmp_path)
    first.hear("is recorded")
    assert "steer knows no file that stops this solver" in first.said()
    assert "already follows" in steer(*words, code=2).err
    first.process.send_signal(signal.SIGINT)
    left = first.result()
    assert (left.code, left.json["status"], solver.poll()) == (130, "interrupted", None)
    assert (review().fair, review().interrupted) == ({launched["run"]}, set())

    second = live(words, tmp_path)
    second.hear("is recorded")
    (work / "GO").touch()
    done = second.result().json
    assert (done["run"], done["status"]) == (left.json["run"], "completed")
    assert done["final"]["T"]["value"] == pytest.approx(ANSWER)
    assert review().calibration == {launched["run"], done["run"]}

    assert steer(*words).json == done
    copy = shutil.copytree(work, tmp_path / "copy", copy_function=shutil.copy)
    assert steer("watch", study, copy, *POINT, "--json").json == done
    mistaken = steer("watch", study, work, "--set", "power=80", "--set", "rate=0.4", code=2)
    assert "those of run-0002" in mistaken.err
    assert [record.case for record in Store(study).records()] == [1, 1]


def test_rows_of_the_next_run_in_the_folder_are_not_taken(tmp_path, work, live):
    study = stored(tmp_path / "study", TOY_STUDY, [])
    (work / "out.csv").write_text(table(range(30)))
    watch = live(("watch", study, work, *POINT, "--json"), tmp_path)
    watch.hear("is recorded")

    (work / "out.csv").write_text(table(range(101), power=99))

    result = watch.result()
    assert (result.code, result.json["final"], result.json["simulated_until"]) == (1, {}, 2.9)
    assert "another run began" in result.json["reason"]


def test_folder_of_a_dead_solver_gets_no_stop_and_no_answer(toy, work):
    edit(toy / "study.yaml", "out.csv", "out.csv, stop: {file: STOP}")
    (work / "out.csv").write_text(table(range(70)))
    os.utime(work / "out.csv", (0, 0))

    result = steer("watch", toy, work, *POINT, "--stop", "--json", code=1).json

    assert (result["status"], result["final"], result["saved"]) == ("interrupted", {}, 0)
    assert "has written nothing for" in result["reason"]


def foam_file(kind, text):
    return f"FoamFile {{ version 2.0; format ascii; class {kind}; object any; }}\n{text}\n"


DICTIONARIES = {
    "system/blockMeshDict": "vertices ((0 0 0) (1 0 0) (1 1 0) (0 1 0) (0 0 1) (1 0 1) (1 1 1) "
    "(0 1 1)); blocks (hex (0 1 2 3 4 5 6 7) (2 2 2) simpleGrading (1 1 1)); "
    "boundary (); defaultPatch { name walls; type wall; }",
    "system/controlDict": "startFrom latestTime; stopAt endTime; endTime 6; deltaT 0.01; "
    "writeControl runTime; writeInterval 6; timePrecision 12; writePrecision 12; "
    'runTimeModifiable true; functions { mean { type volFieldValue; libs ("libfieldFunction'
    'Objects.so"); writeControl timeStep; writeInterval 10; operation volAverage; fields (T); '
    "writeFields false; } }",
    "system/fvSchemes": "ddtSchemes { default backward; } gradSchemes { default Gauss linear; } "
    "divSchemes { default Gauss linear; } laplacianSchemes { default Gauss linear corrected; } "
    "interpolationSchemes { default linear; } snGradSchemes { default corrected; }",
    "system/fvSolution": "solvers { T { solver PCG; preconditioner DIC; tolerance 1e-14; } } "
    "SIMPLE {}",
    "constant/transportProperties": "DT 0;",
    "constant/fvOptions": "heat { type scalarSemiImplicitSource; selectionMode all; "
    "volumeMode specific; injectionRateSuSp { T (150 -0.4); } }",
}


@pytest.fixture
def warming(work, needs):
    """The toy's body as an OpenFOAM case: solved up to 6, and set to creep on from there."""
    needs("blockMesh", "laplacianFoam")
    put(work, {name: foam_file("dictionary", text) for name, text in DICTIONARIES.items()})
    field = "dimensions [0 0 0 1 0 0 0]; internalField uniform 300; "
    walls = "boundaryField { walls { type zeroGradient; } }"
    put(work, {"0/T": foam_file("volScalarField", field + walls)})
    subprocess.run(
        "blockMesh && laplacianFoam", shell=True, cwd=work, check=True, stdout=subprocess.DEVNULL
    )
    edit(work / "system/controlDict", "endTime 6; deltaT 0.01", "endTime 10; deltaT 1e-7")
    return work


def watch_foam(study, case):
    edit(study / "study.yaml", "solver: {watch: out.csv}", "")
    edit(study / "study.yaml", "unit: K", "unit: K, column: volAverage(T)")
    return "watch", study, case, *POINT, "--stop", "--json"


def test_real_openfoam_is_stopped_with_its_state_and_its_case_is_restored(
    toy, warming, start, live
):
    trained_for = spec_digest(spec_file.load(toy))
    words = watch_foam(toy, warming)
    for model in toy.glob("models/*/*.json"):  # it holds for the column's new name too
        edit(model, trained_for, spec_digest(spec_file.load(toy)))
    before = {path: path.read_bytes() for path in (warming / "system").iterdir()}
    solver = start("laplacianFoam")

    watch = live(words, toy)
    watch.hear("stopping: T is known")

    result = watch.result()
    assert f"watching process {solver.pid} in {warming} (openfoam)" in result.err
    assert (solver.wait(10), result.json["status"]) == (0, "stopped")
    assert result.json["final"]["T"]["value"] == pytest.approx(ANSWER, abs=0.5)
    assert len(list(warming.glob("6.*/T"))) == 1
    assert {path: path.read_bytes() for path in (warming / "system").iterdir()} == before


def test_real_openfoam_that_cannot_be_stopped_is_watched_until_it_is_killed(
    tmp_path, warming, start, live
):
    study = stored(tmp_path / "study", TOY_STUDY, [])
    edit(warming / "system/controlDict", "Modifiable true", "Modifiable false")
    solver = start("laplacianFoam")

    watch = live(watch_foam(study, warming), tmp_path)
    watch.hear("is recorded")
    solver.kill()

    result = watch.result()
    assert "does not reread this case's controlDict" in result.err
    assert (result.code, result.json["status"]) == (1, "interrupted")
    assert "left log.solver unfinished" in result.json["reason"]
