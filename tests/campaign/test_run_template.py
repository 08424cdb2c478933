import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters import AdapterError
from steer import SteerError
from steer.campaign.run_template import RunTemplate
from tests.campaign.support import run_template
from tests.support import spec_of

SHELL_TEXT = st.text(" '\"\\$`;|&(){}<>*?#!~abé", min_size=1, max_size=12)


@given(SHELL_TEXT)
def test_value_reaches_the_solver_as_typed_in_any_quotes(tmp_path_factory, text):
    line = """# it's a comment\nprintf '%s\\n' {{ m }} "<{{ m }}>" '<{{ m }}>' \\"{{ m ~ '!' }}"""
    folder = tmp_path_factory.getbasetemp()
    template = run_template(folder, line)

    words = template.command(template.values({"a": 1.0, "m": text}, "run", 1))

    printed = subprocess.run(words, cwd=folder, capture_output=True, text=True).stdout
    assert printed.splitlines() == [text, f"<{text}>", f"<{text}>", f'"{text}!']


@pytest.mark.parametrize(
    "line",
    [
        "sh -c 'go {{ m }}'",
        "eval go {{ m }}",
        "go `echo {{ m }}`",
        "go \\{{ m }}",
        "go ${{ m }}",
        "[[ {{ m }} -eq 1 ]]",
    ],
)
def test_value_that_a_shell_would_read_twice_is_refused(tmp_path, line):
    template = run_template(tmp_path, line)

    assert "x1" in template.command(template.values({"a": 1.0, "m": "x1"}, "run", 1))[-1]
    with pytest.raises(SteerError, match="shell code"):
        template.command(template.values({"a": 1.0, "m": "x; touch y"}, "run", 1))


def test_template_is_filled_in_and_all_else_is_copied_as_it_is(tmp_path):
    case = tmp_path / "case/deep"
    case.mkdir(parents=True)
    (case / "input").write_bytes(b"\xb5 {{ a }} {{ half }} {{ seed }} {{ cores }} {{ m }} ${#v}\n")
    (case / "mesh").write_bytes(b"\0{{ a }}")
    (case / "go.sh").write_text("echo {{ m }}")
    (case / "go.sh").chmod(0o755)
    template = run_template(tmp_path, template="case", derived={"half": "a / 2"}, cores="a / 50")

    template.prepare(tmp_path / "work", template.values({"a": 121.0, "m": "k; w"}, "run", 7))

    work = tmp_path / "work/deep"
    assert (work / "input").read_bytes() == b"\xb5 121 60.5 7 3 k; w ${#v}\n"
    assert (work / "mesh").read_bytes() == b"\0{{ a }}"
    assert subprocess.check_output(["sh", "-c", work / "go.sh"], text=True) == "k; w\n"


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ({"command": "go {{ aa }}"}, "solver.command: 'aa' is undefined; did you mean a?"),
        ({"command": "go {{ a"}, "solver.command, line 1"),
        ({"derived": {"b": "1 / (a - 1)"}}, "solver.derived.b, with .*division"),
        ({"derived": {"b": "c"}}, "solver.derived.b: 'c' is undefined"),
        ({"cores": "many"}, "solver.cores: 'many' is undefined"),
        ({"template": "."}, "not the study"),
        ({"watch": "../out.csv"}, "within a run's folder"),
        ({"keep": "**.csv"}, "solver.keep"),
    ],
)
def test_mistake_is_named_with_its_place(tmp_path, solver, message):
    with pytest.raises(SteerError, match=message):
        template = run_template(tmp_path, **solver)
        template.check(template.values({"a": 1.0, "m": "x"}, "run", 1))


def test_cores_default_to_the_launchers_ranks(tmp_path):
    template = run_template(tmp_path, "cd .; mpirun -np {{ a }} lmp | tee log")

    assert template.values({"a": 4.0, "m": "x"}, "run", 1)["cores"] == 4


def test_missing_vtk_is_refused_only_where_the_fields_need_it(tmp_path, monkeypatch):
    def check(command):
        spec = spec_of({"a": [0, 1]}, 1, {"T": {"field": "T"}}, solver={"command": command})
        RunTemplate(tmp_path, spec).check_fields()

    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)

    check("fluent 2ddp -g -i run.jou")
    with pytest.raises(AdapterError, match="pip install vtk"):
        check("simpleFoam")
