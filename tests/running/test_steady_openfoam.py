"""A real simpleFoam run is stopped in a study with no history, on `behaviour: steady` alone."""

import shutil
import subprocess

import pytest

from steer.series import Series
from steer.stopping import audits
from steer.study import sources, spec_file
from steer.study.store import Store
from tests.running.lab import put
from tests.running.watching.test_watching import foam_file
from tests.support import edit, eventually, steer, stored

STUDY = """\
time: {end: 1000}
quantities:
  speed: {column: volAverage(speed)}
behaviour: steady
"""
# A square cavity whose lid moves, at a Reynolds number of 100.
DICTIONARIES = {
    "system/blockMeshDict": "vertices ((0 0 0) (1 0 0) (1 1 0) (0 1 0) (0 0 1) (1 0 1) (1 1 1) "
    "(0 1 1)); blocks (hex (0 1 2 3 4 5 6 7) (16 16 1) simpleGrading (1 1 1)); boundary ("
    "lid { type wall; faces ((3 7 6 2)); } "
    "walls { type wall; faces ((0 4 7 3) (2 6 5 1) (1 5 4 0)); });",
    "system/controlDict": "application simpleFoam; startFrom latestTime; stopAt endTime; "
    "endTime 1000; deltaT 1; writeControl timeStep; writeInterval 1000; runTimeModifiable true;\n"
    "functions {\n"
    'speed { type mag; libs ("libfieldFunctionObjects.so"); field U; result speed; }\n'
    'mean { type volFieldValue; libs ("libfieldFunctionObjects.so"); operation volAverage; '
    "fields (speed); writeFields false; }\n"
    "// BALLAST\n}",
    "system/fvSchemes": "ddtSchemes { default steadyState; } gradSchemes { default Gauss linear; } "
    "divSchemes { default Gauss linear; } laplacianSchemes { default Gauss linear corrected; } "
    "interpolationSchemes { default linear; } snGradSchemes { default corrected; }",
    "system/fvSolution": "solvers { p { solver PCG; preconditioner DIC; relTol 0.05; "
    "tolerance 0; } U { solver smoothSolver; smoother GaussSeidel; relTol 0.1; tolerance 0; "
    "maxIter 5; } } SIMPLE { pRefCell 0; pRefValue 0; } "
    "relaxationFactors { fields { p 0.3; } equations { U 0.7; } }",
    "constant/transportProperties": "transportModel Newtonian; nu 0.01;",
    "constant/turbulenceProperties": "simulationType laminar;",
}
EMPTY = "defaultFaces { type empty; }"
SPEED = (
    "dimensions [0 1 -1 0 0 0 0]; internalField uniform (0 0 0); boundaryField { "
    f"lid {{ type fixedValue; value uniform (1 0 0); }} walls {{ type noSlip; }} {EMPTY} }}"
)
PRESSURE = (
    "dimensions [0 2 -2 0 0 0 0]; internalField uniform 0; boundaryField { "
    f'"lid|walls" {{ type zeroGradient; }} {EMPTY} }}'
)
# Work that changes no result, and leaves steer time to stop so short a run.
BALLAST = "".join(
    f'Q{n} {{ type Q; libs ("libfieldFunctionObjects.so"); writeControl none; log false; }}\n'
    for n in range(300)
)


@pytest.fixture(scope="module")
def whole(tmp_path_factory, needs):
    """The case, run to its end without steer."""
    needs("blockMesh", "simpleFoam")
    case = tmp_path_factory.mktemp("whole")
    put(case, {name: foam_file("dictionary", text) for name, text in DICTIONARIES.items()})
    put(case, {"0/U": foam_file("volVectorField", SPEED)})
    put(case, {"0/p": foam_file("volScalarField", PRESSURE)})
    subprocess.run("blockMesh > log && simpleFoam > log", shell=True, cwd=case, check=True)
    return case


@pytest.fixture
def case(whole, work):
    for folder in ("0", "constant", "system"):
        shutil.copytree(whole / folder, work / folder)
    edit(work / "system/controlDict", "// BALLAST", BALLAST)
    return work


def assert_stopped_rightly(result, study, case, whole):
    assert (result.json["status"], result.json["rule"]) == ("stopped", "prior"), result.err
    assert result.json["saved"] > 0.1 and "It has not been measured on yours" in result.err
    assert (case / f"{result.json['simulated_until']:g}/U").exists()
    assert "stopAt endTime" in (case / "system/controlDict").read_text()
    (truth, _, _), _, _ = sources.read(spec_file.load(study), whole)
    true, answer = truth.values["speed"][-1], result.json["final"]["speed"]
    assert truth.times[-1] == 1000 and answer["lower"] <= true <= answer["upper"] < 1.02 * true
    run = Store(study).load(result.json["run"])
    rest = Series(run.forecast.times, run.forecast.mean)
    audit = audits.of_forecast(run.record.quantities, rest, {}, truth, rest.times[0])
    assert audit.errors and not audit.wrong, audit


def test_first_run_is_stopped_within_the_default_tolerance(tmp_path, case, whole):
    study = stored(tmp_path / "study", STUDY, [])

    result = steer("run", study, "--json", "--", "simpleFoam", cwd=case)

    assert_stopped_rightly(result, study, case, whole)


def test_run_that_is_already_going_is_stopped_by_watch(tmp_path, case, whole):
    study = stored(tmp_path / "study", STUDY, [])
    with (case / "log").open("w") as log:
        solver = subprocess.Popen(["simpleFoam"], cwd=case, stdout=log)
    try:
        eventually(lambda: "Time = 20\n" in (case / "log").read_text())

        result = steer("watch", study, case, "--stop", "--json")

        assert solver.wait(10) == 0
    finally:
        solver.kill()
        solver.wait()
    assert_stopped_rightly(result, study, case, whole)
