import msgspec
import numpy as np
import pytest

from steer.convergence import refining, selection
from steer.convergence.request import ConvergenceRequest
from steer.errors import SteerError
from steer.study import spec_file
from steer.study.io.importing import import_runs
from steer.study.store import Store
from tests import support
from tests.convergence import made

STEADY = """\
parameters: {dx: [1, 4], mesh: {choices: [a, b, c]}}
time: {end: 500}
quantities: {CD: , "RESIDUAL": }
solver: {adapter: su2}
"""


def imported(tmp_path, residual):
    """Three steady runs, which end when their residual is small: after 200, 300 and 500 rows."""
    (study := tmp_path / "study").mkdir()
    (study / "study.yaml").write_text(STEADY.replace("RESIDUAL", residual))
    (table := tmp_path / "grids.csv").write_text("run,mesh,dx\ng4,a,4\ng2,b,2\ng1,c,1\n")
    for dx, end in ((4, 200), (2, 300), (1, 500)):
        steps = np.arange(0, end + 1, 5)
        rows = [steps, -13 * steps / end, 0.296 + dx**2 / 1000 + 0.1 * np.exp(-30 * steps / end)]
        header = f'"Inner_Iter","{residual}","CD"'
        np.savetxt(tmp_path / f"g{dx}.csv", np.transpose(rows), "%.9g", ",", "\n", header, "", "")
    import_runs(study, table, sorted(tmp_path.glob("g?.csv")), lambda share: None)
    return study


def test_falling_residual_does_not_keep_a_converged_run_off_the_ladder(tmp_path):
    result = refining.converge(imported(tmp_path, "rms[Rho]"), ConvergenceRequest())
    assert list(result.quantities) == ["CD"] and len(result.grids) == 3
    assert result.quantities["CD"].limit == pytest.approx(0.296, abs=1e-6)


def test_quantity_that_still_moves_is_named_and_may_be_left_out(tmp_path):
    study = imported(tmp_path, "wobble")
    with pytest.raises(SteerError, match=r"g4 is left out.*time.end.*wobble had not.*--quantity"):
        refining.converge(study, ConvergenceRequest())
    assert len(refining.converge(study, ConvergenceRequest(quantities=("CD",))).grids) == 3


def test_run_that_is_left_out_is_named_unless_its_grid_has_another(tmp_path):
    short = [made.run(number, 1.5, dx, made.TIMES[:51]) for number, dx in ((7, 0.05), (8, 0.1))]
    study = support.stored(tmp_path, made.STUDY, [*short, *made.ladder()])
    notes = [n for n in refining.converge(study, ConvergenceRequest()).notes if "left out" in n]
    assert notes == ["7 is left out: it ends at 5, before time.end, 10"]


@pytest.mark.parametrize("status", ["pruned", "skipped", "failed", "running"])
def test_run_of_another_status_is_not_used_even_with_all_its_rows(tmp_path, monkeypatch, status):
    study = support.stored(tmp_path, made.STUDY, made.ladder())
    first, *others = Store(study).records()
    records = [msgspec.structs.replace(first, status=status), *others]
    monkeypatch.setattr(Store, "records", lambda store: records)
    selected = selection.select(study, spec_file.load(study), ConvergenceRequest())
    assert selected.usable == others
    assert [why for _, why in selected.left_out] == [f"its status is {status}"]


def test_run_from_before_a_quantity_is_left_out_with_its_name(tmp_path):
    study = support.stored(tmp_path, made.STUDY, made.ladder())
    spec = spec_file.load(study)
    more = spec.model_copy(update={"quantities": {**spec.quantities, "z": spec.quantities["y"]}})

    left_out = selection.select(study, more, ConvergenceRequest()).left_out

    assert {why for _, why in left_out} == {"it has no values of z, which study.yaml asks for"}
