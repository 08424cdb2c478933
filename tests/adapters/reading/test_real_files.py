"""Files that real solvers wrote, against the values in their index."""

import json
import math

import pytest

from adapters import read_file, read_run

TEXT_FORMATS = [
    "csv",
    "fluent-monitor",
    "fluent-report",
    "fluent-transcript",
    "gromacs-xvg",
    "lammps-avetime",
    "lammps-log",
    "openfoam-fieldvalue",
    "openfoam-forces",
    "openfoam-probes",
    "openfoam-residuals",
    "su2-history",
]
UNTIMED_FORMATS = ["fluent-ascii", "fluent-h5", "fluent-xy"]


@pytest.fixture
def samples(request, shared):
    folder = shared / "solver-files"
    index = json.loads((folder / "index.json").read_text())
    entries = [entry for entry in index if entry["format"] == request.param]
    assert entries
    return [(folder / entry["file"], entry) for entry in entries]


@pytest.mark.parametrize("samples", TEXT_FORMATS + UNTIMED_FORMATS, indirect=True)
def test_file_reads_as_its_index_says(samples):
    for path, entry in samples:
        table = read_file(path)
        assert (table.format, table.time_column) == (entry["format"], entry["time_column"]), path
        assert list(table.columns) == entry["columns"], path
        assert len(table.values) == entry["rows"], path
        for column, expected in entry["last"].items():
            value = table.values[-1, table.columns.index(column)]
            assert math.isnan(value) if expected is None else value == expected, (path, column)


@pytest.mark.parametrize("samples", TEXT_FORMATS, indirect=True)
def test_file_fed_in_pieces_cut_anywhere_gives_the_same_rows(samples, tmp_path, assert_contract):
    for number, (path, _) in enumerate(samples):
        (folder := tmp_path / str(number)).mkdir()
        assert_contract(path, folder)


def test_restarted_fluent_report_replaces_the_overlap(shared, tmp_path):
    starts = [shared / f"solver-files/fluent-report/restart/{start}/outlet.out" for start in (1, 2)]
    (tmp_path / "both").write_bytes(b"".join(start.read_bytes() for start in starts))
    assert len(read_file(tmp_path / "both").values) == 7001


def test_transcript_gives_a_row_a_step_when_the_time_is_flow_time(shared):
    path = shared / "solver-files/fluent-transcript/falling-shapes-transient.trn"
    rows = read_run(path, ["continuity", "Time Step"], "flow-time", ())
    assert (rows.times[-1], rows.values["Time Step"][-1]) == (0.05500000000000004, 55)
    assert not rows.steady


@pytest.mark.parametrize(
    ("name", "steady"),
    [
        ("fluent-report/torque-rfile.out", True),
        ("fluent-report/drag-rfile.out", False),
        ("fluent-transcript/axial-fan-steady.trn", True),
        ("fluent-transcript/falling-shapes-transient.trn", False),
        ("su2-history/steady/history.csv", True),
        ("su2-history/unsteady/history.csv", False),
        ("csv/residuals-data-static.csv", True),
        ("lammps-log/multi.log", False),
    ],
)
def test_only_iterations_of_a_steady_solver_are_steady(shared, name, steady):
    assert read_run(shared / "solver-files" / name, None, None, ()).steady is steady
