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

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steer.running.ending import Ending
from steer.running.follower import POLL_SECONDS
from steer.running.hooks import CampaignHooks
from steer.running.pace import Pace
from steer.running.process.reaper_client import Reaper
from steer.running.registry import LocalRegistry
from steer.running.request import RunRequest
from steer.running.wrapper import Wrapper
from steer.study import spec_file
from steer.study.store import Store
from tests.running.lab import put
from tests.support import ROOT, STEER, TOY_STUDY, edit, eventually, shell, stored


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
                    row, min((at for at in checkpoints if at > row), default=math.inf)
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

    hooks = CampaignHooks(LocalRegistry(study, spec), os.environ, tmp_path / "log", (), time_out)
    command = "sh", "-c", "touch started; sleep 60"
    request = RunRequest({"power": 75, "rate": 0.4}, command=command)
    monkeypatch.chdir(work)
    with contextlib.closing(Reaper(detached=True)) as reaper:
        run, _ = Wrapper(study, spec, request, hooks).run(reaper)

    assert run.rows.times.tolist() == [0, 1, 2, 3]
    assert run.record.status == "failed" and "gave no new row" in run.record.reason


def wrapped(tmp_path, line):
    study = stored(tmp_path / "study", TOY_STUDY, [])
    request = RunRequest({"power": 75, "rate": 0.4}, command=("bash", "-c", line))
    with contextlib.closing(Reaper(detached=True)) as reaper:
        return Wrapper(study, spec_file.load(study), request).run(reaper)[0]


def when_steer_has_rows(tmp_path, monkeypatch):
    """A command that writes two rows and waits for steer to read them. No later look is due."""
    note_progress = Pace.note_progress

    def look_no_more(*arguments):
        note_progress(*arguments)
        monkeypatch.setattr(Pace, "_shortest", lambda *_: math.inf)
        monkeypatch.setattr(Pace, "start_anew", lambda *_: None)
        monkeypatch.setattr(Pace, "search_is_due", lambda *_: False)
        (tmp_path / "seen").touch()

    monkeypatch.setattr(Pace, "note_progress", look_no_more)
    wait = f"until test -e {tmp_path}/seen; do sleep 0.02; done"
    return f"printf 'time,T\\n0,1\\n1,1\\n' > out.csv; {wait}"


@pytest.mark.parametrize("tidy", ["mkdir results; mv out.csv results/", "rm out.csv"])
def test_script_that_tidies_up_at_once_costs_no_row(tmp_path, work, monkeypatch, tidy):
    monkeypatch.chdir(work)
    begin = when_steer_has_rows(tmp_path, monkeypatch)

    run = wrapped(tmp_path, f"{begin}; seq -f %.0f,1 2 40 >> out.csv; {tidy}")

    assert run.rows.times.tolist() == list(range(41))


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
