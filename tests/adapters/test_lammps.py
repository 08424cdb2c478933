"""LAMMPS's logs and input scripts, and stopping the real solver."""

import signal
import subprocess

import pytest

from adapters import AdapterError, Launch, Watch, find_adapter, read_file, read_run

SETUP = """\
lattice fcc 0.8
region box block 0 3 0 3 0 3
create_box 1 box
create_atoms 1 box
mass 1 1.0
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
velocity all create 1.0 1
fix move all nve
thermo 10
"""
HALT = "variable exit equal is_file(EXIT)\nfix halt all halt 10 v_exit != 0"
BLOCKS = """\
minimize 1e-4 1e-4 10 10
print "Step one is done"
reset_timestep 0
thermo_style multi
run 20
compute rdf all rdf 2
fix rdf all ave/time 1 1 10 c_rdf[2] file rdf.dat mode vector
thermo_style custom temp step pe density
run 20 post no
run 20 pre no
thermo_style custom step temp
run 0
"""


def planned(folder, script, command=("lmp", "-in", "in.lj")):
    (folder / "in.lj").write_text(script)
    launch = Launch(folder, command)
    adapter = find_adapter(None, launch)
    assert adapter.name == "lammps"
    return adapter, launch


def lmp(folder, script):
    (folder / "in.other").write_text(script)
    return subprocess.run(["lmp", "-in", "in.other"], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def finished(needs, tmp_path_factory):
    needs("lmp")
    folder = tmp_path_factory.mktemp("lammps")
    (folder / "screen").write_bytes(lmp(folder, SETUP + BLOCKS).stdout)
    return folder


@pytest.mark.parametrize("name", ["log.lammps", "screen", "."])
def test_blocks_that_lack_a_column_give_no_rows_but_count(finished, name):
    rows = read_run(finished / name, ["Temp", "Density"], None, ())
    assert (rows.times.tolist(), rows.block) == ([20, 30, 40, 50, 60], 4)
    assert rows.values["Density"].tolist() == [0.8] * 5


def test_blocks_counted_in_the_script_are_those_in_the_log(finished):
    adapter, launch = planned(finished, SETUP + BLOCKS)
    assert adapter.last_block(launch) == read_run(finished, ["Temp"], None, ()).block == 5


def test_vector_averages_join_the_log(finished):
    rows = read_run(finished, ["Density", "c_rdf[2][2]"], None, ["log.lammps", "*.dat"])
    assert (rows.times.tolist(), rows.block) == ([20, 30, 40, 50, 60], 4)
    last = (finished / "rdf.dat").read_text().split()[-1]
    assert rows.values["c_rdf[2][2]"][-1] == float(last)


@pytest.mark.parametrize("name", ["log.lammps", "screen", "rdf.dat"])
def test_real_output_keeps_the_contract(finished, tmp_path, assert_contract, name):
    assert_contract(finished / name, tmp_path)


def test_appended_log_counts_only_this_runs_blocks(finished, tmp_path):
    text = (finished / "log.lammps").read_text()
    (tmp_path / "log.lammps").write_text(text)
    watch = Watch(tmp_path, ["log.lammps"], ["Temp"], None)
    (tmp_path / "log.lammps").write_text(text * 2)
    assert watch.poll()[-1].block == 5


def test_blocks_on_different_axes_are_not_mixed(tmp_path):
    end = "Loop time of 1 on 1 procs\n"
    text = f"LAMMPS (2 Aug 2023)\nStep Temp\n0 1\n{end}Time Temp\n0.5 2\n{end}"
    (tmp_path / "log").write_text(text)
    assert read_file(tmp_path / "log").time_column == "Time"
    with pytest.raises(AdapterError, match=r"block 2 counts in Time.*time\.column"):
        read_run(tmp_path / "log", ["Temp"], None, ())


@pytest.mark.parametrize(
    "script",
    [
        "label top\nrun 10\njump SELF top",
        'if "$a > 1" then "run 10"\nrun 10',
        "run 100 every 10 NULL",
        "include missing\nrun 10",
        "run 10\nlog second\nrun 10",
    ],
)
def test_blocks_that_only_running_could_count_are_unknown(tmp_path, script):
    adapter, launch = planned(tmp_path, script)
    assert adapter.last_block(launch) == 0


@pytest.mark.parametrize(
    ("options", "script", "pattern"),
    [
        ((), "run 1", "log.lammps"),
        (("-log", "a.log"), "run 1", "a.log"),
        (("-l", "none"), "run 1", "stdout"),
        (("-var", "n", "7"), "log run${n}.log\nrun 1", "run7.log"),
    ],
)
def test_log_of_the_last_run_is_watched(tmp_path, options, script, pattern):
    adapter, launch = planned(tmp_path, script, ("lmp", "-i", "in.lj", *options))
    assert adapter.watch(launch) == (pattern,)


@pytest.mark.parametrize(
    "command",
    [
        ("mpirun", "-n", "2", "/opt/lmp_mpi", "-i", "in.lj"),
        ("bash", "-lc", "echo start; lmp<in.lj > out 2>&1"),
        ("./job", "in.lj"),
    ],
)
def test_halt_is_found_through_shells_and_includes(tmp_path, command):
    (tmp_path / "job").write_text('#!/bin/bash\nLMP="srun lmp"\n$LMP \\\n  -in "$1" # go\n')
    (tmp_path / "halt.inc").write_text(HALT.replace(" halt 10", " halt &\n 10") + " # error hard")
    adapter, launch = planned(tmp_path, "include halt.inc\nrun 9\nwrite_data end", command)
    stop = adapter.plan_stop(launch)
    stop.request()
    assert (stop.signal, stop.saves_state, (tmp_path / "EXIT").exists()) == (None, True, True)
    adapter.tidy(launch)
    assert not (tmp_path / "EXIT").exists()


@pytest.mark.parametrize(
    ("script", "sent", "advice"),
    [
        (f"{HALT}\nrun 9\nunfix halt\nrun 9\nwrite_restart r", signal.SIGTERM, "all halt"),
        (f"{HALT.replace('!=', '==')}\nrun 9\nwrite_restart r", signal.SIGTERM, "all halt"),
        (f"{HALT} error hard\nrun 9\nwrite_restart r", None, "error soft"),
        (f"{HALT}\nwrite_restart r\nrun 9", None, "write_restart"),
    ],
)
def test_script_that_would_not_save_says_what_to_add(tmp_path, script, sent, advice):
    adapter, launch = planned(tmp_path, script)
    stop = adapter.plan_stop(launch)
    assert (stop.signal, stop.saves_state) == (sent, False)
    assert advice in stop.advice


@pytest.mark.parametrize(
    ("command", "halt"),
    [
        (("sh", "-c", "lmp < in.lj"), None),
        (("mpirun", "-n", "2", "--bind-to", "none", "lmp", "-in", "in.lj"), ""),
        (("lmp", "-in", "in.lj"), " error continue"),
    ],
    ids=["as advised", "mpirun", "continue"],
)
def test_real_solver_stops_with_a_state_that_restarts(tmp_path, needs, run_and_stop, command, halt):
    needs("lmp", command[0])
    adapter, launch = planned(tmp_path, SETUP + "run 10000000\n", command)
    lines = [line for line in adapter.plan_stop(launch).advice.split("\n") if line[0] == " "]
    before = lines[:-1] if halt is None else [HALT + halt, "thermo_modify flush yes"]
    planned(tmp_path, "\n".join([SETUP, *before, "run 10000000", lines[-1], ""]), command)

    stop, code, rows = run_and_stop(launch, ["E_pair"], "lmp")

    assert (stop.saves_state, stop.advice, code) == (True, "", 0)
    assert {path.name for path in tmp_path.iterdir()} == {"in.lj", "log.lammps", "stopped.restart"}
    lmp(tmp_path, "read_restart stopped.restart\nrun 0\n")
    resumed = read_run(tmp_path, ["E_pair"], None, ())
    assert resumed.times.tolist() == [max(rows)]
    assert resumed.values["E_pair"][0] == pytest.approx(rows[max(rows)]["E_pair"])
