"""Finding an adapter, stops named in study.yaml, and another package's adapter."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from adapters import AdapterError, Launch, adapter_for_format, find_adapter, stop_from_setting

ROOT = Path(__file__).parents[2]


def python(code, folder):
    environment = {**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{folder}"}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_importing_is_light(tmp_path):
    code = "import adapters, sys; print({'h5py', 'scipy', 'numba', 'torch'} & set(sys.modules))"
    assert python(code, tmp_path) == "set()"


def test_unknown_solver_is_a_table_stopped_by_term(tmp_path):
    launch = Launch(tmp_path, ("sh", "-c", "echo lmp && python solve.py"))
    adapter = find_adapter(None, launch)
    stop = adapter.plan_stop(launch)
    assert (adapter.name, stop.signal, stop.saves_state) == ("table", signal.SIGTERM, None)


def test_unknown_name_lists_the_valid_ones(tmp_path):
    with pytest.raises(AdapterError, match=r"'foam'.*fluent, lammps, openfoam, su2, table"):
        find_adapter("foam", Launch(tmp_path, ()))


def test_format_leads_to_its_adapter():
    formats = ["openfoam-forces", "lammps-avetime", "su2-history", "gromacs-xvg", "csv"]
    assert list(map(adapter_for_format, formats)) == ["openfoam", "lammps", "su2", "table", "table"]


@pytest.mark.parametrize("name", ["USR1", "sigusr1", str(signal.SIGUSR1.value)])
def test_setting_names_a_signal(tmp_path, name):
    assert stop_from_setting(Launch(tmp_path, ("a",)), name, None, None).signal == signal.SIGUSR1


def test_setting_names_a_trigger_file(tmp_path):
    stop = stop_from_setting(Launch(tmp_path, ("a",)), None, "STOP", None)
    stop.request()
    assert (stop.signal, (tmp_path / "STOP").exists()) == (None, True)
    stop.undo()
    assert not (tmp_path / "STOP").exists()


def test_setting_names_a_command_that_runs_in_the_solvers_folder(tmp_path):
    stop = stop_from_setting(Launch(tmp_path, ("a",)), None, None, "touch asked; exit 3")
    with pytest.raises(AdapterError, match="exited with 3"):
        stop.request()
    assert (tmp_path / "asked").exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (("HALT", None, None), "no signal 'HALT'"),
        (("INT", "STOP", None), "keep one"),
        ((None, "input", None), "not empty"),
    ],
)
def test_bad_setting_is_refused(tmp_path, setting, message):
    (tmp_path / "input").write_text("precious")
    with pytest.raises(AdapterError, match=message):
        stop_from_setting(Launch(tmp_path, ("a",)), *setting)


def test_adapter_in_the_manual_plugs_in(tmp_path):
    (source,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/solvers.md").read_text(), re.DOTALL
    )
    assert len(source.splitlines()) < 40
    (tmp_path / "steer_kiln.py").write_text(source)
    (about := tmp_path / "steer_kiln-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: steer-kiln\nVersion: 1\n")
    points = "[steer.adapters]\nbroken = missing:Nothing\nkiln = steer_kiln:Kiln\n"
    (about / "entry_points.txt").write_text(points)
    code = """
from pathlib import Path
from adapters import *
launch = Launch(Path(), ("kiln",))
adapter = find_adapter("kiln", launch)
watch = Watch(launch.folder, adapter.watch(launch), ["T"], None)
Path("kiln.log").write_text("KILN 2.0\\n> time=0.5 T=300\\nwarming\\n> time=1 T=320\\n")
adapter.plan_stop(launch).request()
print(watch.poll()[0].values["T"], adapter_for_format(read_file(Path("kiln.log")).format))
print(Path("KILN_STOP").exists(), adapter.tidy(launch) or Path("KILN_STOP").exists())
"""
    assert python(code, tmp_path) == "[300. 320.] kiln\nTrue False"


@pytest.mark.parametrize(
    ("command", "inputs", "others"),
    [
        (("SU2_CFD", "a.cfg"), {"a.cfg": ""}, {"b.cfg": ""}),
        (("lmp", "-in", "in.a"), {"in.a": "include pairs\nrun 1", "pairs": ""}, {"in.b": ""}),
        (("python", "solve.py"), {}, {"solve.py": ""}),
        (
            ("icoFoam",),
            {
                "system/controlDict": "",
                "constant/air/g": "",
                "constant/polyMesh/boundary": "",
                "0/U": "",
                "0/alpha.orig": "",
                "0/alpha": "",
                "0/phi": "internalField nonuniform List<scalar>",
            },
            {"system/decomposeParDict": "", "system/.controlDict.steer-original": "", "0.5/U": ""},
        ),
        (("icoFoam",), {"system/controlDict": "", "0.orig/U": "", "0/U": ""}, {}),
    ],
)
def test_inputs_are_what_the_solver_reads(tmp_path, command, inputs, others):
    for name, text in {**inputs, **others}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    launch = Launch(tmp_path, command)
    assert set(find_adapter(None, launch).inputs(launch)) == {tmp_path / name for name in inputs}


def test_conventions_of_an_installed_adapter_say_what_is_no_change(tmp_path):
    (tmp_path / "steer_kiln.py").write_text(
        "from adapters import Adapter, Conventions\n"
        "class Kiln(Adapter):\n"
        "    conventions = Conventions(observers=('kilnplot',), idle_options=('--burners',))\n"
    )
    about = tmp_path / "steer_kiln-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: steer-kiln\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[steer.adapters]\nkiln = steer_kiln:Kiln\n")
    code = """
from pathlib import Path
from adapters import Launch
from steer.running.case import commands
(kiln,) = commands.programs(Launch(Path(), ("sh", "-c", "kiln --burners 4 --heat 2; kilnplot")))
print(*commands.settings(kiln))
"""
    assert python(code, tmp_path) == "--heat 2"
