"""Studies that earlier versions stored open whole. Never write their files again.

format-1 is from a real run. every-field was written by steer 0.1 (commit 5d595ef), with every field
set to something other than its default, and with each kind of journal entry.
"""

import json
import shutil
import struct

import h5py
import msgspec
import pytest

from steer.packing import pack, unpack
from steer.study import journal, run_file
from steer.study.store import Store
from tests.support import ROOT

STUDIES = ROOT / "tests/study"


def lost(stored, again, place=""):
    """The places in `stored` whose values are not in `again`, which may have more keys."""
    if isinstance(stored, dict) and isinstance(again, dict):
        parts = [(key, value, again.get(key, ...)) for key, value in stored.items()]
    elif isinstance(stored, list) and isinstance(again, list) and len(stored) == len(again):
        parts = zip(range(len(stored)), stored, again, strict=True)
    else:
        return [] if stored == again else [place]
    return [one for key, old, new in parts for one in lost(old, new, f"{place}/{key}")]


def raw_entries(path):
    with path.open("rb") as file:
        file.readline()
        while header := file.read(8):
            size, _ = struct.unpack("<II", header)
            yield file.read(size)


@pytest.mark.parametrize("run", ["format-1/runs/stopped", "every-field/runs/sealed"])
def test_run_file_loses_no_field_of_its_record(run):
    path = STUDIES / run / "run.h5"
    with h5py.File(path, locking=False) as file:
        stored = json.loads(file.attrs["record"])

    again = json.loads(msgspec.json.encode(run_file.read_record(path)))

    assert lost(stored, again) == []


@pytest.mark.parametrize("run", ["format-1/runs/live", "every-field/runs/unsealed"])
def test_journal_loses_no_field_of_any_entry(run):
    entries = list(raw_entries(STUDIES / run / "journal"))

    stored = [msgspec.msgpack.decode(data) for data in entries]
    again = [msgspec.msgpack.decode(pack(unpack(data, journal.Entry))) for data in entries]

    assert len(stored) > 1 and lost(stored, again) == []


def test_journal_of_an_ended_run_gives_what_its_run_file_would(tmp_path):
    store = Store(shutil.copytree(STUDIES / "every-field", tmp_path / "study"))

    sealed, unsealed = store.load("sealed"), store.load("unsealed")

    assert msgspec.structs.replace(unsealed.record, run="sealed") == sealed.record
    for run in (sealed, unsealed):
        assert run.rows.values["T"].tolist() == [300, 301, 302, 303]
        assert run.forecast.upper["T"].tolist() == [302.5, 306.5, 310.5]
        assert run.mask.tolist() == [[1, 0], [0, 1]]


def test_study_of_format_1_still_opens(tmp_path):
    store = Store(shutil.copytree(STUDIES / "format-1", tmp_path / "study"))
    stopped, interrupted = store.load("stopped"), store.load("live")

    assert (stopped.record.status, stopped.record.parameters["power"]) == ("stopped", 75)
    assert stopped.forecast.mean["T"][-1] == stopped.record.final["T"].value
    assert len(stopped.rows) > 20 and len(interrupted.rows) > 20
