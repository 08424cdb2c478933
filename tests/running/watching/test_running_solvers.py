"""What steer makes of the files and processes of a solver that it did not launch."""

import os
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from adapters import Watch
from adapters.registry import launch_in
from steer.running.process import tree
from steer.running.watching import finding
from steer.running.watching.activity import Activity
from steer.running.watching.finding import RunningSolver
from tests.running.lab import put
from tests.support import eventually, spec_of

CONTROL = {"system/controlDict": "runTimeModifiable true;"}
STEP = "Time = 5\n\nGAMG:  Solving for p\nExecutionTime = 7 s  ClockTime = 8 s\n"
HALT = "variable s equal is_file(HALT)\nfix h all halt 10 v_s > 0 error soft\n"
EXIT_FILE = '(set! checkpoint/exit-filename "./exit")\n'
SU2 = "Suite (Computational Fluid Dynamics Code)\n--- Begin Solver ---\n"


def lammps(script):
    return {"log.lammps": "", "in.melt": script}


@pytest.mark.parametrize(
    ("files", "edited_since", "said"),
    [
        (CONTROL, False, "setting stopAt writeNow"),
        (CONTROL, True, "changed after the solver started"),
        (CONTROL | {"log": "Re-reading object controlDict from"}, True, "setting stopAt writeNow"),
        (lammps(f"{HALT}run 9\nwrite_restart a\n"), False, "creating HALT"),
        (lammps(f"{HALT}run 9\nwrite_restart a\n"), True, "changed after the solver started"),
        (lammps(f"{HALT}run 9\n"), False, "would save no state"),
        (lammps("run 9\n"), False, "no fix halt"),
        ({"a.jou": f"{EXIT_FILE}/solve/iterate 9\n"}, False, "creating exit"),
        ({"a.jou": f"{EXIT_FILE}/solve/dual-time-iterate 9 5\n"}, False, "middle of a time step"),
        ({"a.jou": "/solve/iterate 9\n"}, False, "sets no exit file"),
        ({"a.cfg": "SOLVER= EULER\n"}, False, "only by a signal"),
        ({"out.csv": ""}, False, "knows no file"),
    ],
)
def test_running_solver_is_stopped_only_by_a_file_that_it_looks_for(
    work, files, edited_since, said
):
    put(work, files)
    adapter, launch = launch_in(None, work)

    stop = adapter.plan_running_stop(launch, time.time() - 60 * edited_since)

    assert said in (stop.refusal or stop.how)
    assert (stop.signal, stop.command) == (None, launch.command)


@pytest.mark.parametrize(
    ("files", "log_age", "ended", "error"),
    [
        (CONTROL | {"log": STEP}, 9, False, ""),
        (CONTROL | {"log": f"{STEP}End\n"}, 9, True, ""),
        (CONTROL | {"log": f"{STEP}End\n"}, 99, False, ""),  # an earlier run's
        (CONTROL | {"log": f"{STEP}End\n{STEP}"}, 9, False, ""),  # a restart
        (CONTROL | {"log.blockMesh": "Writing polyMesh\nEnd\n"}, 9, False, ""),
        (CONTROL | {"log": f"{STEP}#1  Foam::sigFpe::sigHandler(int)\n"}, 9, True, "in log"),
        ({"log.lammps": "LAMMPS (1 Jan)\nLoop time of 1 on 1 procs\n"}, 9, False, ""),
        ({"log.lammps": "LAMMPS (1 Jan)\nTotal wall time: 0:00:01\n"}, 9, True, ""),
        ({"log.lammps": "LAMMPS (1 Jan)\nERROR: Lost atoms\n"}, 9, True, "in log.lammps"),
        ({"a.cfg": "SOLVER= EULER", "log": f"{SU2}-- Exit Success (SU2_CFD) --"}, 9, True, ""),
        ({"a.cfg": "SOLVER= EULER", "log": f"{SU2}-- Error Exit --"}, 9, True, "in log"),
    ],
)
def test_solver_on_another_machine_ends_with_its_logs_last_words(
    work, files, log_age, ended, error
):
    put(work, files)
    for path in work.glob("log*"):
        os.utime(path, (time.time() - log_age,) * 2)
    activity = Activity(RunningSolver(*launch_in(None, work)), timeout=None)

    activity.look(rows_written=time.time() - 9)

    assert (activity.has_ended(at_end=False), activity.is_known_to_run) == (ended, False)
    assert activity.ending(asked=False).error.removeprefix("reported an error ") == error


def test_rows_left_by_an_earlier_run_that_got_further_do_not_count(work):
    header = "# Probe 0 (0 0 0)\n# Time 0\n"
    rows = {"0": "1 5\n2 5\n", "2": "3 5\n4 5\n", "8": "9 7\n10 7\n"}
    put(work, {f"postProcessing/probes/{start}/T": header + text for start, text in rows.items()})
    for old in ("0", "8"):
        os.utime(work / f"postProcessing/probes/{old}/T", (0, 0))

    def times(started):
        watch = Watch(work, ["postProcessing/*/*/*"], ["T:0"], None)
        watch.include_existing(started)
        return [rows.times.tolist() for rows in watch.poll()]

    assert times(None) == times(time.time() - 60) == [[1, 2, 3, 4]]
    assert times(time.time() + 60) == []


@pytest.mark.parametrize(
    ("line", "stages"),
    [
        ("./simpleFoam; ./pimpleFoam", ("simpleFoam", "pimpleFoam")),
        ("for turn in $TURNS; do ./simpleFoam; done", None),
    ],
)
def test_script_around_the_solver_says_whether_it_is_the_last(work, line, stages):
    put(work, CONTROL | {"simpleFoam": f"#!{sys.executable}\nopen('up', 'w')\ninput()\n"})
    shell = psutil.Popen(
        ["sh", "-c", line], cwd=work, stdin=subprocess.PIPE, env={**os.environ, "TURNS": "1"}
    )
    try:
        eventually((work / "up").exists)
        solver = finding.find(spec_of({}, 1, {"T": {}}), work)
        assert (list(solver.processes), solver.stages) == (tree.descendants(shell), stages)
    finally:
        shell.communicate(b"\n")


def test_solver_that_dies_without_a_log_is_not_taken_to_have_converged(work):
    put(work, {"out.csv": "iteration,Cd\n1,2\n2,1.5\n"})
    solver = replace(RunningSolver(*launch_in(None, work)), processes=(psutil.Process(),))

    assert "cannot see why" in Activity(solver, timeout=None).ending(asked=False).lost
