"""Fields on a solver's own mesh: the saving on real OpenFOAM, and the cost of reading and training.

python benchmarks/fields.py saving FOLDER   # keeps the 120 solved cases in FOLDER
python benchmarks/fields.py reading
python benchmarks/fields.py training

The first two need OpenFOAM, and the cavity case under STEER_TEST_DATA.
"""

import argparse
import csv
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import jinja2
import numpy as np
from scipy.stats import qmc

from adapters.fields.mesh import Frame, Mesh
from adapters.fields.rows import RowsWithMeans
from adapters.openfoam.fields import TimeFolders
from steer import Study
from steer.series import Series
from steer.study.frames import RunFrames
from steer.study.io.importing import import_runs
from steer.study.record import Record, Run, Source, updated_from_rows
from steer.study.store import Store

SOLVER = "buoyantBoussinesqPimpleFoam"
KNOWN_RUNS, FRAMES, STEPS_A_FRAME = 30, 20, 100
CAVITY = """\
parameters:
  dT: {range: [1.5, 10], scale: log}
  heater_x: [0.25, 0.5]
  heater_w: [0.15, 0.4]
  nu: {range: [0.8e-5, 3e-5], scale: log}
time: {end: 100}
quantities:
  T: {field: T, measure: mean, tolerance: 2% of range}
"""
PLUME = """\
parameters: {power: [0, 1], place: [0, 1], rate: [0, 1]}
time: {end: 1}
quantities:
  T: {field: T, measure: mean, tolerance: 0.1% of range}
"""

Row = Mapping[str, str]  # of params.csv


def family() -> Path:
    return Path(os.environ["STEER_TEST_DATA"], "families/openfoam-buoyant")


def points() -> list[Row]:
    with (family() / "params.csv").open() as file:
        return list(csv.DictReader(file))


def solve(case: Path, row: Row, edit: Callable[[str], str] = str) -> None:
    """The shared case, with its fields written 20 times."""
    values = {name: float(value) for name, value in row.items() if name != "run"}
    for file in filter(Path.is_file, (family() / "case").rglob("*")):
        text = jinja2.Template(file.read_text(), keep_trailing_newline=True).render(values)
        copy = case / file.relative_to(family() / "case")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(edit(text.replace("Interval 2000", f"Interval {STEPS_A_FRAME}")))
    subprocess.run(f"blockMesh > mesh.log && {SOLVER} > log", shell=True, cwd=case, check=True)


def imported(study: Path, cases: Path, rows: Sequence[Row]) -> Study:
    study.mkdir()
    (study / "study.yaml").write_text(CAVITY)
    paths = [cases / row["run"] for row in rows]
    import_runs(study, family() / "params.csv", paths, lambda share: None)
    return Study.open(study)


def saving(cases: Path, groups: Sequence[int]) -> None:
    """Each group of 30 runs trains a model, which then stops the runs of all other groups."""
    from steer.forecasting import dataset, refit
    from steer.forecasting.forecaster import TrainingJob
    from steer.forecasting.model_selection import train

    def dataset_of(study: Study) -> dataset.Dataset:
        return dataset.of_study(study.folder, study.spec, study.history())

    rows = {group: points()[group * KNOWN_RUNS :][:KNOWN_RUNS] for group in groups}
    for row in (row for group in rows.values() for row in group):
        if not (cases / row["run"] / "100").exists():
            solve(cases / row["run"], row)
    print("| known runs | tolerance | judged | saved | wrong stops | worst miss |")
    with tempfile.TemporaryDirectory() as scratch:
        sets = {n: dataset_of(imported(Path(scratch, str(n)), cases, rows[n])) for n in groups}
        for group, known in sets.items():
            model = train(known, TrainingJob())
            unseen = [run for other in groups if other != group for run in sets[other].runs]
            result = refit.outcome(model, unseen)
            print(
                f"| {rows[group][0]['run']} to {rows[group][-1]['run']} "
                f"| {model.problem.quantities[0].tolerance:.3f} K | {result.runs} "
                f"| {result.saved:.1%} | {result.wrong} | {result.worst['T']:.3f} K |",
                flush=True,
            )


def reading() -> None:
    """All that a live run does with T in a time folder, beside the solver's time for 100 steps."""

    def million_cells(text: str) -> str:
        """The cavity as a cube, for a few steps, each of them written."""
        text = re.sub(r"\((\d+) 26 1\)", lambda n: f"({4 * int(n[1])} 104 93)", text)
        text = text.replace(" 0.1)", " 1)").replace("sides; type empty", "sides; type wall")
        text = text.replace("|insulated)", "|insulated|sides)").replace(
            "} sides { type empty; }", "}"
        )
        text = text.replace("sides { type empty; }", "sides { type zeroGradient; }")
        text = text.replace("endTime 100;", "endTime 0.05;").replace("T 0.05;", "T 0.0125;")
        return text.replace(f"writeInterval {STEPS_A_FRAME};", "writeInterval 1;")

    print("| cells | the solver, a frame | steer, a frame | share | steer, the mesh |")
    for edit, steps in ((str, STEPS_A_FRAME), (million_cells, 1)):
        with tempfile.TemporaryDirectory() as scratch:
            case = Path(scratch, "case")
            solve(case, points()[0], edit)
            clock = np.array(
                re.findall(r"ExecutionTime = (\S+)", (case / "log").read_text()), float
            )
            solver = (clock[-1] - clock[0]) / (len(clock) - 1) * STEPS_A_FRAME
            stored, means = RunFrames.of(Path(scratch), "run"), RowsWithMeans("", ("T",), False)
            marks = [time.process_time()]
            for frame in TimeFolders(case, ["T"]).read(final=True):
                means.add_frame(frame)
                stored.add(frame)
                marks.append(time.process_time())
            first, *later = np.diff(marks)
            assert len(later) + 1 == len(clock) // steps
            print(
                f"| {len(frame.mesh.sizes):,} | {solver:.3g} s | {np.mean(later):.2g} s "
                f"| {100 * np.mean(later) / solver:.2g}% | {first:.2g} s |",
                flush=True,
            )


def plume_study(study: Path, side: int) -> None:
    """Made-up runs of a warm plume that rises and spreads, in a graded cube."""
    (study / "study.yaml").write_text(PLUME)
    edges = np.linspace(0, 1, side + 1) ** 1.5
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    centres = np.stack(np.meshgrid(middles, middles, middles, indexing="ij"), -1).reshape(-1, 3)
    mesh = Mesh(centres, np.einsum("i,j,k->ijk", widths, widths, widths).ravel())
    store, times = Store(study), np.arange(1, FRAMES + 1) / FRAMES
    for number, (power, place, rate) in enumerate(qmc.Halton(3, rng=0).random(KNOWN_RUNS)):
        name, means = store.claim(), []
        frames = RunFrames.of(study, name)
        for now in times:
            grown = 1 - np.exp(-(2 + 3 * rate) * now)
            middle = 0.3 + 0.4 * place, 0.7 * grown, 0.5
            bumps = (np.exp(-np.square((middles - x) / (0.15 + 0.15 * grown))) for x in middle)
            values = (300 + (5 + 5 * power) * np.einsum("i,j,k->ijk", *bumps)).astype("f4").ravel()
            frames.add(Frame(now, {"T": values}, mesh))
            means.append(mesh.mean(values))
        record = Record(
            run=name,
            status="completed",
            role="imported",
            launched=float(number),
            parameters={"power": float(power), "place": float(place), "rate": float(rate)},
            columns=Study.open(study).spec.columns,
            end=1.0,
            first_frame=float(times[0]),
            frames=FRAMES,
        )
        rows = Series(times, {"T": np.array(means)})
        store.seal(Run(updated_from_rows(record, rows, Source()), rows))


def training(sides: Sequence[int]) -> None:
    """`steer train` in a process of its own, on rising sizes."""
    print("| cells | CPU time | peak memory | saved, in the replay |")
    for side in sorted(sides):
        with tempfile.TemporaryDirectory() as scratch:
            plume_study(Path(scratch), side)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            command = sys.executable, "-m", "steer", "train", scratch
            subprocess.run(command, check=True, capture_output=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            saved = Study.open(scratch).model().metadata.calibration.saved
            print(
                f"| {side**3:,} | {seconds:.0f} s | {after.ru_maxrss * 1024 / 1e9:.2f} GB "
                f"| {saved:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["saving", "reading", "training"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("cavities"))
    parser.add_argument("--groups", nargs="+", type=int, default=[0, 1, 2, 3])
    parser.add_argument("--sides", nargs="+", type=int, default=[25, 63, 79, 100])
    given = parser.parse_args()
    if given.what == "saving":
        saving(given.folder.absolute(), given.groups)
    elif given.what == "reading":
        reading()
    else:
        training(given.sides)
