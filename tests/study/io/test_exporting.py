from xml.etree import ElementTree

import h5py
import msgspec
import numpy as np
import pytest

from steer.errors import SteerError
from steer.stopping.forecast import Forecast
from steer.study import spec_file
from steer.study.io import exporting
from tests.support import made_run, stored

STUDY = "time: {end: 3}\nquantities: {T: {}, forecast: {}, drag: {}}\n"


def export(study, out):
    return exporting.export(study, spec_file.load(study), out, lambda share: None)


def test_frames_after_a_stop_are_marked_as_forecast(tmp_path):
    images = np.arange(24.0).reshape(4, 2, 3)
    values = {"T": images, "forecast": -images, "drag": np.ones(4)}
    run = made_run(1, {}, [0, 1], {n: v[:2] for n, v in values.items()}, end=3, status="stopped")
    bands = [{n: v[1:] + offset for n, v in values.items()} for offset in (0, -1, 1)]
    forecast = Forecast(True, "", np.arange(1.0, 4), *bands, {})
    run = msgspec.structs.replace(run, forecast=forecast, mask=np.eye(2, 3))
    assert export(stored(tmp_path / "study", STUDY, [run]), tmp_path / "out.xdmf") == 4

    grids = ElementTree.parse(tmp_path / "out.xdmf").findall("Domain/Grid/Grid")
    assert [float(grid.find("Time").get("Value")) for grid in grids] == [0, 1, 2, 3]

    def frames(name):
        places = [grid.find(f"Attribute[@Name='{name}']/DataItem").text for grid in grids]
        with h5py.File(tmp_path / places[0].partition(":")[0]) as file:
            return np.concatenate([file[place.partition(":")[2]] for place in places])

    np.testing.assert_array_equal(frames("T"), images)
    np.testing.assert_array_equal(frames("forecast_"), -images)
    np.testing.assert_array_equal(frames("mask")[3], np.eye(2, 3))
    assert frames("forecast").mean((1, 2)).tolist() == [0, 0, 1, 1]
    assert (frames("T_upper") - frames("T")).mean((1, 2)).tolist() == [0, 0, 1, 1]


def test_study_of_numbers_is_refused_and_leaves_no_file(tmp_path):
    run = made_run(1, {}, [0, 3], dict.fromkeys(("T", "forecast", "drag"), (1, 2)))
    with pytest.raises(SteerError, match="no profile or image"):
        export(stored(tmp_path / "study", STUDY, [run]), tmp_path / "out.xdmf")
    assert [path.name for path in tmp_path.iterdir()] == ["study"]


@pytest.mark.parametrize(
    ("names", "distinct"),
    [
        (["time", "T"], ["time_", "T"]),
        (["T", "T", "T"], ["T", "T_", "T__"]),
        (["time", "time_"], ["time__", "time_"]),
    ],
)
def test_taken_name_gets_underscores_and_never_becomes_another_column(names, distinct):
    assert exporting.distinct_names(names, ["time"]) == distinct
