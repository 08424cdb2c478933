"""steer looks at a solver's files about as often as the solver writes."""

import contextlib
import itertools
import math
import os
import re
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters import Watch
from steer.running.ending import Ending
from steer.running.follower import POLL_SECONDS
from steer.running.hooks import CampaignHooks
from steer.running.pace import Pace
from steer.running.process.queue_wait import QueueWait
from steer.running.process.reaper_client import Reaper
from steer.running.process.solver import SolverProcess
from steer.running.registry import LocalRegistry
from steer.running.request import RunRequest
from steer.running.wrapper import Wrapper
from steer.study import spec_file
from steer.study.store import Store
from tests.running.lab import put
from tests.support import ROOT, STEER, TOY_STUDY, edit, eventually, shell, stored
from tests.vtk_solver import Plate


def looks(row_times, seconds, awaits_files=False, checkpoints=()):
    """The time of each look at one file, and whether it was a search.

    The solver's own time, in which the checkpoints are, is the number of its row.
    """
    pace, found, unread = Pace(0.0), [], list(row_times)
    for turn in range(round(seconds / POLL_SECONDS)):
        now = turn * POLL_SECONDS
        search = pace.search_is_due(now, 1, awaits_files)
        if search or pace.read_is_due(now, 1):
            later = [time for time in unread if time > now]
            pace.note_look(now, search, len(unread) - len(later))
            if len(later) < len(unread):
                row = len(row_times) - len(later) - 1
                pace.note_progress(
                    row, min((at for at in checkpoints if at > row), default=math.inf), math.inf
                )
            found.append((now, search))
            unread = later
    return found


def delay(found, row_time):
    return min(now for now, _ in found if now >= row_time) - row_time


def test_solver_with_a_row_a_minute_is_read_every_two_seconds_and_searched_once_a_minute():
    late = [search for now, search in looks(range(0, 900, 60), 900) if now > 300]

    assert len(late) == pytest.approx(600 / 2, rel=0.05)
    assert sum(late) == pytest.approx(600 / 60, abs=1)


@given(st.floats(0, 100), st.floats(0.01, 30))
def test_row_waits_for_a_small_share_of_the_run_and_never_for_long(start_up, pause):
    row_times = [start_up + row * pause for row in range(8)]
    found = looks(row_times, row_times[-1] + 3)

    for row_time in row_times:
        assert delay(found, row_time) <= min(0.1 * row_time, 2) + POLL_SECONDS + 1e-9


def test_solver_that_turns_fast_is_followed_closely_at_once():
    fast = [300 + row / 100 for row in range(2000)]
    found = looks([*range(0, 300, 60), *fast], 325)

    assert max(delay(found, row_time) for row_time in fast[500::50]) <= 1 + 2 * POLL_SECONDS


def test_fast_solver_is_read_seldom_but_just_after_each_checkpoint():
    row_times, checkpoints = [row / 50 for row in range(10_000)], range(257, 10_000, 257)
    found = looks(row_times, 200, checkpoints=checkpoints)

    assert len(found) < 2 * 200
    assert max(delay(found, row_times[row]) for row in checkpoints) <= 0.25 + POLL_SECONDS


def test_frames_are_searched_for_several_times_between_two():
    searches = [look for look in looks(range(0, 100, 10), 100, awaits_files=True) if look[1]]

    assert max(delay(searches, row_time) for row_time in range(0, 100, 10)) < 3.5


def test_new_program_is_looked_at_without_delay():
    pace = Pace(0.0)
    pace.note_look(0, searched=True, rows=1)
    pace.note_look(600, searched=True, rows=1)
    assert not pace.read_is_due(601, 1)

    pace.start_anew(601)

    assert pace.search_is_due(601, 1, awaits_files=False)


def heeded(pace, writes):
    """When the notices of writes at these times are heeded."""
    times = [-math.inf]
    for write in writes:
        if write > times[-1]:
            times.append(write + pace.until_next_notice(write))
            pace.note_notice(times[-1], has_new_file=False)
    return times[1:]


def test_each_line_of_a_slow_solvers_steps_is_heeded_at_once():
    writes = [step * 5 + line / 1000 for step in range(10) for line in range(30)]

    assert heeded(Pace(0.0), writes) == writes


@pytest.mark.parametrize("ending", ["time.end", "stop"])
def test_busy_writer_is_heeded_twenty_times_a_second_but_closely_at_its_end(ending):
    pace = Pace(0.0)
    for now in (1, 2):
        pace.note_look(now, searched=True, rows=500)
        pace.note_progress(now, math.inf, end=100 if ending == "time.end" else 1e9)
    writes = [write / 500 for write in range(1000, 50_000)]

    early = heeded(pace, [write for write in writes if write < 90])
    if ending == "stop":
        pace.note_stop(99)
    late = heeded(pace, [write for write in writes if write >= 99])

    assert len(early) == pytest.approx(20 * 88, rel=0.05)
    assert late == writes[-500:]


def test_stream_of_new_files_has_a_thousand_files_searched_a_second():
    pace, searches = Pace(0.0), 0
    for turn in range(2000):
        pace.note_notice(turn * POLL_SECONDS, has_new_file=True)
        searches += pace.take_noticed_search(turn * POLL_SECONDS, files=500)

    assert searches * 500 / 100 == pytest.approx(1000, rel=0.05)


def test_time_out_is_judged_on_the_newest_rows(tmp_path, work, monkeypatch):
    study, out = stored(tmp_path / "study", TOY_STUDY, []), work / "out.csv"
    spec, lines = spec_file.load(study), ["time,T\n0,1\n1,1\n", "2,1\n", "3,1\n"]

    def time_out(share):
        """It comes at every turn, at first just after a row that steer has yet to see."""
        if share is None or not (work / "started").exists():
            return None
        with out.open("a") as file:
            file.write(lines.pop(0) if lines else "")
        return Ending(error="gave no new row")

    registry, log = LocalRegistry(study, spec), tmp_path / "log"
    command = "sh", "-c", "touch started; sleep 60"
    request = RunRequest({"power": 75, "rate": 0.4}, command=command)
    monkeypatch.chdir(work)
    with contextlib.closing(Reaper(detached=True)) as reaper:
        queue_wait = QueueWait(reaper.descendants)
        hooks = CampaignHooks(registry, os.environ, log, (), time_out, queue_wait)
        run, _ = Wrapper(study, spec, request, hooks).run(reaper)

    assert run.rows.times.tolist() == [0, 1, 2, 3]
    assert run.record.status == "failed" and "gave no new row" in run.record.reason


def wrapped(tmp_path, line, text=TOY_STUDY):
    study = stored(tmp_path / "study", text, [])
    request = RunRequest({"power": 75, "rate": 0.4}, command=("bash", "-c", line))
    with contextlib.closing(Reaper(detached=True)) as reaper:
        return Wrapper(study, spec_file.load(study), request).run(reaper)[0]


def wait_for(path):
    return f"for try in {{1..1500}}; do test -e {path} && break; sleep 0.02; done"


def when_steer_has_rows(tmp_path, monkeypatch, write="printf 'time,T\\n0,1\\n1,1\\n' > out.csv"):
    """A command that writes some rows and waits for steer to read them. No later look is due."""
    note_progress = Pace.note_progress

    def look_no_more(*arguments):
        note_progress(*arguments)
        monkeypatch.setattr(Pace, "_shortest", lambda *_: math.inf)
        monkeypatch.setattr(Pace, "start_anew", lambda *_: None)
        monkeypatch.setattr(Pace, "search_is_due", lambda *_: False)
        monkeypatch.setattr(SolverProcess, "a_solver_has_ended", lambda *_: False)
        (tmp_path / "seen").touch()
        (tmp_path / f"seen-{arguments[1]:g}").touch()

    monkeypatch.setattr(Pace, "note_progress", look_no_more)
    return f"{write}; {wait_for(tmp_path / 'seen')}"


@pytest.mark.parametrize("tidy", ["mkdir results; mv out.csv results/", "rm out.csv"])
def test_script_that_tidies_up_at_once_costs_no_row(tmp_path, work, monkeypatch, tidy):
    monkeypatch.chdir(work)
    begin = when_steer_has_rows(tmp_path, monkeypatch)

    run = wrapped(tmp_path, f"{begin}; seq -f %.0f,1 2 40 >> out.csv; {tidy}")

    assert run.rows.times.tolist() == list(range(41))


def test_second_solver_that_overwrites_the_file_between_two_looks_costs_no_row(
    tmp_path, work, monkeypatch
):
    monkeypatch.chdir(work)
    begin, copy_new_text = when_steer_has_rows(tmp_path, monkeypatch), Watch.copy_new_text

    def copy_and_tell(watch):
        has_all = (work / "out.csv").exists() and "40,1" in (work / "out.csv").read_text()
        copy_new_text(watch)
        if has_all:
            (tmp_path / "copied").touch()

    monkeypatch.setattr(Watch, "copy_new_text", copy_and_tell)
    first = f"seq -f %.0f,1 2 40 >> out.csv; {wait_for(tmp_path / 'copied')}"

    run = wrapped(tmp_path, f"{begin}; {first}; (echo time,T; seq -f %.0f,1 41 50) > out.csv")

    assert run.rows.times.tolist() == list(range(51))


@pytest.mark.parametrize("kind", ["hdf5", "vtk"])
def test_frame_is_read_when_it_is_written_and_not_at_the_next_look(
    tmp_path, work, monkeypatch, kind
):
    monkeypatch.chdir(work)
    plate, names = Plate(side=2), []
    for number in (1, 2, 3):
        names.append(f"frame-{number}.h5" if kind == "hdf5" else f"{number}/plate.vtu")
        path = tmp_path / names[-1]
        path.parent.mkdir(exist_ok=True)
        if kind == "vtk":
            plate.write(path, {"T": np.ones(4)}, stated_time=number)
        else:
            with h5py.File(path, "w") as file:
                file["time"], file["T"] = [number], [1.0]
    copy = f"mkdir -p out; (cd {tmp_path}; cp --parents {{}} {work}/out)".format
    begin = when_steer_has_rows(tmp_path, monkeypatch, copy(names[0]))
    rest = f"{copy(names[1])}; {copy(names[2])}; {wait_for(tmp_path / 'seen-3')}"
    text = TOY_STUDY.replace("out.csv", "out/*.h5" if kind == "hdf5" else "out/*/plate.vtu")
    text = text.replace("T: {", "T: {field: T, ") if kind == "vtk" else text

    run = wrapped(tmp_path, f"{begin}; {rest}; rm -r out", text)

    assert run.rows.times.tolist() == [1, 2, 3]


def test_writer_that_a_command_left_behind_is_not_idle_between_looks(tmp_path, work, monkeypatch):
    monkeypatch.chdir(work)
    begin = when_steer_has_rows(tmp_path, monkeypatch)
    rows = "for t in {2..40}; do echo $t,1 >> out.csv; read -t 0.04 <> <(:); done"

    run = wrapped(tmp_path, f"{begin}; ({rows}) > /dev/null 2>&1 &")

    assert run.rows.times.tolist() == list(range(41))


# The calls that real commands make. A solver is frozen once it has written some rows, and the calls
# are counted early in its silence, when there are more of them than at any later time.

FILE_CALLS = "%file,%stat,%fstat,%statfs,%fstatfs,getdents64"
# The second half of a call; and asking after processes by number, since each new one on the machine
# is asked once, and other tests start many.
NOT_COUNTED = re.compile(r' resumed>|"/proc/\d+/stat"')
COUNTED = 8, 20  # seconds into the silence
TABLE = f"""\
#!{sys.executable}
import time
with open("out.csv", "w", buffering=1) as out:
    out.write("time,T\\n")
    for row in range(10**6):
        out.write(f"{{row}},1\\n")
        time.sleep(0.1)
"""
SOLVERS = {  # the command, and the quantities
    "table": ("./solver", "{T: {}}"),
    "openfoam": ("buoyantBoussinesqPimpleFoam", "{T: {column: 'T:0'}, volAverage(T): {}}"),
    "lammps": ("lmp -in in.quench -var rho 0.75 -var Tq 1 -var seed 1", "{Temp: {}}"),
}
CASES = list(itertools.product(["run", "campaign", "watch"], SOLVERS))


@dataclass
class Traced:
    """One of steer's commands under strace, with the solver that it follows."""

    study: Path
    started: list[psutil.Popen]
    frozen_at: float = math.inf

    def processes(self):
        return [one for top in self.started for one in (top, *top.children(recursive=True))]

    def freeze_after_some_rows(self, program):
        records = Store(self.study).records()
        if self.frozen_at == math.inf and any(record.simulated_until for record in records):
            (solver,) = (one for one in self.processes() if one.name().startswith(program[:15]))
            solver.suspend()
            self.frozen_at = time.time()
        return self.frozen_at < math.inf

    def calls_a_second(self):
        first, last = (self.frozen_at + seconds for seconds in COUNTED)
        lines = (self.study / "calls").read_text().splitlines()
        times = [float(line.split()[1]) for line in lines if not NOT_COUNTED.search(line)]
        return sum(first <= when < last for when in times) / (last - first)


def make_case(solver, folder):
    if solver == "openfoam":
        shutil.copytree(ROOT / "examples/openfoam/case", folder)
        edit(folder / "0/T", "{{ T_heater }}", "304")
        edit(folder / "constant/transportProperties", "{{ nu }}", "2e-5")
        edit(folder / "system/controlDict", "endTime 100", "endTime 1e9")
        shell(folder, "blockMesh")
        return
    folder.mkdir()
    if solver == "lammps":
        shutil.copy(ROOT / "examples/lammps/in.quench", folder)
        edit(folder / "in.quench", "run 40000", "thermo_modify flush yes\nrun 1000000000")
    else:
        put(folder, {"solver": TABLE})


def trace(command, solver, study):
    line, quantities = SOLVERS[solver]
    case = study / "case"
    make_case(solver, case)
    (study / "study.yaml").write_text(
        f"parameters: {{a: [0, 1]}}\ntime: {{end: 1e9}}\nquantities: {quantities}\n"
        f"solver: {{template: case, command: 'nice env A={{{{ a }}}} {line}'}}\n"
    )
    words = {
        "run": ["--set=a=1", "--", "nice", *line.split()],
        "campaign": ["--runs=1", "--cores=1", "--sampler=sobol"],
        "watch": ["--set=a=1"],
    }[command]
    strace = ["strace", "-f", "--seccomp-bpf", "-ttt", "-e", FILE_CALLS, "-o", study / "calls"]
    commands = [["nice", *line.split()]] if command == "watch" else []
    commands.append([*strace, *STEER, command, study, *words])
    with (case / "log.solver").open("a") as log:
        return Traced(study, [psutil.Popen(words, cwd=case, stdout=log) for words in commands])


@pytest.fixture(scope="module")
def rates(tmp_path_factory, needs):
    """All are traced at once, so that there is only one silence to wait for."""
    needs("strace", "lmp", "buoyantBoussinesqPimpleFoam")
    traced = {}

    def all_are_frozen():
        frozen = [
            one.freeze_after_some_rows(Path(SOLVERS[solver][0].split()[0]).name)
            for (_, solver), one in traced.items()
        ]
        return all(frozen)

    try:
        for case in CASES:
            traced[case] = trace(*case, tmp_path_factory.mktemp("-".join(case)))
        eventually(all_are_frozen)
        time.sleep(COUNTED[-1])
        statuses = {
            record.status for one in traced.values() for record in Store(one.study).records()
        }
        assert statuses == {"running"}
    finally:
        for process in [process for one in traced.values() for process in one.processes()]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for process in [process for one in traced.values() for process in one.started]:
            process.wait()
    return {case: one.calls_a_second() for case, one in traced.items()}


@pytest.mark.parametrize(("command", "solver"), CASES)
def test_slow_solver_costs_at_most_ten_file_calls_a_second(rates, command, solver):
    assert 0 < rates[command, solver] <= 10
