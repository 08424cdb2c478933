import numpy as np
import pandas as pd
import pytest

from steer import SteerError, Study
from steer.study.io import notebook
from steer.study.io.exporting import export
from tests.report import studies
from tests.support import edit, stored


@pytest.fixture
def mixed(tmp_path):
    return studies.mixed(tmp_path / "mixed")


def table_of(folder):
    return notebook.to_pandas(folder, Study.open(folder).spec)


def dataset_of(folder, **options):
    return notebook.to_xarray(folder, Study.open(folder).spec, **options)


def test_table_has_a_row_for_each_run_and_tells_forecast_answers_from_simulated_ones(mixed):
    runs = table_of(mixed).set_index("run")

    assert list(runs.index) == ["first", "right", "early", "wrong", "broken", "late", "resumed"]
    late, resumed, end = runs.loc["late"], runs.loc["resumed"], studies.warming(56)[-1] + 0.1
    assert (late.status, late.source, late.power, late.model) == (
        "stopped",
        "forecast",
        56,
        "kOmega",
    )
    assert [late["T"], late.T_lower, late.saved] == pytest.approx([end, end - 0.5, 0.6])
    assert resumed.source == "simulated" and resumed["T"] == studies.warming(57)[-1]
    assert np.isnan(runs.loc["broken", "T"])
    assert runs.wrong.dropna().to_dict() == {"right": False, "wrong": True, "resumed": False}


def test_table_never_mixes_two_measures_in_a_column(mixed):
    edit(mixed / "study.yaml", "unit: K", "unit: K, measure: crossing, level: 325.5")

    times = table_of(mixed).set_index("run")["T"]

    assert times["first"] == pytest.approx(np.log(2) / 0.4, abs=0.001) and np.isnan(times["late"])


def test_dataset_holds_what_an_export_does(mixed, tmp_path):
    export(mixed, Study.open(mixed).spec, tmp_path / "all.csv", lambda share: None)
    exported = pd.read_csv(tmp_path / "all.csv").round({"time": 9}).set_index(["run", "time"])

    rows = dataset_of(mixed).to_dataframe().query("source != ''")

    assert len(rows) == len(exported) == 6 * 101 + 51
    pd.testing.assert_frame_equal(rows[exported.columns], exported, check_dtype=False)


def test_dataset_is_interpolated_on_given_times_within_each_run(mixed):
    data = dataset_of(mixed, runs=["late", "broken"], times=[3.95, 4.05, 7, 11])

    assert data.source.values.tolist() == [
        ["simulated", "forecast", "forecast", ""],
        ["simulated", "simulated", "", ""],
    ]
    assert data["T"][1, 0] == pytest.approx(studies.warming(55, np.array([3.9, 4])).mean())
    assert (data["T"].isnull() == (data.source == "")).all() and data["T"].units == "K"


def test_dataset_has_whole_fields_and_their_masks(tmp_path):
    data = dataset_of(studies.of_fields(tmp_path / "fields"))

    assert data.heat.shape == (2, 21, 24, 32) and data.wall_upper.shape == (2, 21, 32)
    assert int(data.heat.where(~data["mask"])[0, 0].isnull().sum()) == 24


def test_names_that_are_steers_own_get_an_underscore(tmp_path):
    text = studies.STUDY.replace("power", "status").replace("T:", "saved:")
    run = studies.run_of(1, {"saved": studies.warming(60)}, {"status": 60, "model": "kOmega"})
    study = stored(tmp_path / "study", text, [run])

    (row,) = table_of(study).itertuples()
    assert (row.status, row.status_, row.saved) == ("completed", 60, 0) and row.saved_ > 300
    assert dataset_of(study).status_.item() == 60


def test_empty_study_gives_its_columns_and_no_rows(tmp_path):
    study = stored(tmp_path / "new", studies.STUDY, [])

    assert table_of(study)[["run", "power", "T_upper"]].empty
    assert dataset_of(study)["T"].shape == (0, 0)


def test_dataset_that_cannot_be_made_says_how_to_narrow_it(mixed, monkeypatch):
    with pytest.raises(SteerError, match="has no run 'nope'"):
        dataset_of(mixed, runs=["nope"])
    with pytest.raises(SteerError, match="list of numbers"):
        dataset_of(mixed, times="soon")
    stored(mixed, studies.STUDY, [studies.run_of(9, {"T": np.ones((11, 4))})])
    with pytest.raises(SteerError, match="pick the runs of one grid"):
        dataset_of(mixed)
    monkeypatch.setattr(notebook, "MOST_VALUES", 100)
    with pytest.raises(SteerError, match="times="):
        dataset_of(mixed, runs=["late"])


def test_study_gives_its_table_and_its_dataset(mixed):
    study = Study.open(mixed)

    assert len(study.to_pandas()) == study.to_xarray().sizes["run"] == 7
