import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steer import SteerError
from steer.campaign import slurm
from steer.campaign.recipe import Recipe
from steer.campaign.template import prune
from tests.support import spec_of

HOSTILE = st.text(" '\"\\$`;|&(){}<>*?#!~abé", min_size=1, max_size=12)


def recipe(study, command="true", **solver):
    parameters = {"a": [0, 1e3], "m": {"choices": ["x"]}}
    return Recipe(study, spec_of(parameters, 1, {"y": {}}, solver={"command": command, **solver}))


@given(HOSTILE)
def test_value_reaches_the_solver_as_typed_in_any_quotes(tmp_path_factory, text):
    line = """# it's a comment\nprintf '%s\\n' {{ m }} "<{{ m }}>" '<{{ m }}>' \\"{{ m ~ '!' }}"""
    made = recipe(folder := tmp_path_factory.getbasetemp(), line)

    words = made.command(made.values({"a": 1.0, "m": text}, "run", 1))

    heard = subprocess.run(words, cwd=folder, capture_output=True, text=True).stdout
    assert heard.splitlines() == [text, f"<{text}>", f"<{text}>", f'"{text}!']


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
    made = recipe(tmp_path, line)

    assert "x1" in made.command(made.values({"a": 1.0, "m": "x1"}, "run", 1))[-1]
    with pytest.raises(SteerError, match="shell code"):
        made.command(made.values({"a": 1.0, "m": "x; touch y"}, "run", 1))


def test_template_is_filled_in_and_all_else_is_copied_as_it_is(tmp_path):
    (case := tmp_path / "case/deep").mkdir(parents=True)
    (case / "input").write_bytes(b"\xb5 {{ a }} {{ half }} {{ seed }} {{ cores }} {{ m }} ${#v}\n")
    (case / "mesh").write_bytes(b"\0{{ a }}")
    (case / "go.sh").write_text("echo {{ m }}")
    (case / "go.sh").chmod(0o755)
    made = recipe(tmp_path, template="case", derived={"half": "a / 2"}, cores="a / 50")

    made.prepare(tmp_path / "work", made.values({"a": 121.0, "m": "k; w"}, "run", 7))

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
        made = recipe(tmp_path, **solver)
        made.check(made.values({"a": 1.0, "m": "x"}, "run", 1))


def test_cores_default_to_the_launchers_ranks(tmp_path):
    made = recipe(tmp_path, "cd .; mpirun -np {{ a }} lmp | tee log")

    assert made.values({"a": 4.0, "m": "x"}, "run", 1)["cores"] == 4


def test_pattern_that_matches_nothing_deletes_nothing(tmp_path):
    for name in ("out.csv", "result.dat"):
        (tmp_path / name).touch()

    assert "reslut" in prune(tmp_path, ["*.csv", "reslut.dat"])
    assert len(list(tmp_path.iterdir())) == 2


def test_slurms_count_of_cores_is_unfolded():
    assert slurm.hosts(["a", "b", "c"], "2(x2),1") == ["a", "a", "b", "b", "c"]
