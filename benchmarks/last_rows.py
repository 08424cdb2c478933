"""What is lost when a script's very next line destroys its solver's output.

usage: python benchmarks/last_rows.py [TRIALS] [NAME...]    Needs LAMMPS and OpenFOAM.

Each script is run with `time.end` at the solver's end, and with `time.end` far beyond it, as for
the first of two solvers or a steady run that converges.
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from steer.study.store import Store

STEER = f"{sys.executable} -P -m steer"
EXAMPLES = Path(__file__).parents[1] / "examples"
LAMMPS = "lmp -in in.quench -var rho 0.75 -var Tq 1.5 -var seed 1"
FOAM = "buoyantBoussinesqPimpleFoam"
UNFORESEEN = 10  # time.end over the solver's end
STUDY = """\
parameters: {{a: [0, 1]}}
time: {{end: {end}}}
quantities: {{x: {{{quantity}}}}}
solver: {{{solver}}}
stopping: {{prior: false}}
training: {{automatic: false}}
"""


@dataclass(frozen=True)
class Script:
    line: str
    quantity: str  # as in study.yaml
    solver: str  # the same
    end: float
    row_gap: float  # in the solver's time


SCRIPTS = {
    "lammps": Script(f"{LAMMPS}; : > log.lammps", "column: Temp", "", 40_000, 100),
    "foam-log": Script(f"{FOAM} > log; : > log", "column: T_residual", "watch: log", 60, 0.05),
    "foam-fields": Script(f"{FOAM} > log; rm -r [1-9]*", "field: T", "", 60, 3),
    "hdf5": Script(
        f"{STEER} solve convection --frames frames; rm -r frames",
        "column: T",
        "watch: 'frames/*.h5'",
        3600,
        3600 / 63,
    ),
}


def edit(path: Path, old: str, new: str) -> None:
    path.write_text(path.read_text().replace(old, new))


def make_case(case: Path) -> None:
    """One folder has the input of every script."""
    shutil.copytree(EXAMPLES / "openfoam/case", case)
    shutil.copy(EXAMPLES / "lammps/in.quench", case)
    edit(case / "0/T", "{{ T_heater }}", "304")
    edit(case / "constant/transportProperties", "{{ nu }}", "2e-5")
    edit(case / "system/controlDict", "endTime 100", "endTime 60")
    edit(case / "system/controlDict", "writeInterval 2000", "writeInterval 60")
    subprocess.run(["blockMesh"], cwd=case, check=True, capture_output=True)


def lost(case: Path, script: Script, end: float) -> tuple[int, float]:
    """The rows that one run lacks at its end, and the seconds in which they were written."""
    with tempfile.TemporaryDirectory() as folder:
        study, work = Path(folder), shutil.copytree(case, Path(folder, "work"))
        text = STUDY.format(end=end, quantity=script.quantity, solver=script.solver)
        (study / "study.yaml").write_text(text)
        words = *STEER.split(), "run", folder, "--set=a=1", "--", "bash", "-c", script.line
        said = subprocess.run(words, cwd=work, check=True, capture_output=True, text=True).stderr
        (record,) = Store(study).records()
    assert record.simulated_until, said
    missing = script.end - record.simulated_until
    solving = record.core_seconds - record.start_up
    return round(missing / script.row_gap), solving * missing / script.end


def main(trials: str = "20", *names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder, "case")
        make_case(case)
        for name in names or SCRIPTS:
            script = SCRIPTS[name]
            for kind, factor in ("at time.end", 1), ("before it", UNFORESEEN):
                found = [lost(case, script, factor * script.end) for _ in range(int(trials))]
                rows, seconds = zip(*found, strict=True)
                print(
                    f"{name}, ending {kind}: {sum(map(bool, rows))} of {trials} runs lost rows; "
                    f"at most {max(rows)}, or {max(seconds):.3f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
