from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steer import SteerError
from steer.study import points, spec_file
from steer.study.spec import duration
from steer.study.starter_spec import StarterSpec, choices_of

TEXT = """\
parameters:
  power: [50, 200]
  dx: {range: [1e-5, 1e-3], scale: log}
  model: {choices: [kOmega, off, 2]}
time: {end: 3600}
quantities:
  T_probe: {tolerance: 0.2}
  drag: {column: Cd, tolerance: 1%, measure: average, window: 25%}
  0:
stopping: {risk: 5%, audit: 0.1}
solver:
  watch: postProcessing/*/*/*
  command: blockMesh && solve {{ power }}
"""


def parse(text, encoding="utf-8"):
    return spec_file.parse(text.encode(encoding), Path("study.yaml"))


def test_values_mean_what_was_typed():
    spec = parse(TEXT)

    assert spec.parameters["dx"].range == (1e-5, 1e-3)
    assert spec.parameters["model"].choices == ("kOmega", "off", "2")
    assert spec.columns == {"T_probe": "T_probe", "drag": "Cd", "0": "0"}
    tolerances = [(q.tolerance.size, q.tolerance.relative) for q in spec.quantities.values()]
    assert tolerances == [(0.2, False), (0.01, True), (0.02, True)]
    assert (spec.stopping.risk, spec.stopping.audit) == (0.05, 0.1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows_reads_the_same(encoding):
    assert parse(TEXT.replace("\n", "\r\n").replace("1%", "1 %"), encoding) == parse(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tolerance: 0.2", "tolerence: 0.2", "line 7, quantities.T_probe: unknown key 'tolerence'"),
        ("0.2}", "0,2}", "decimal comma"),
        ("0.2}", "0.2 K}", "line 7.*with no unit"),
        ("0.2}", "-1}", "above zero"),
        ("risk: 5%", "risk: 5", "line 10.*like 5% or 0.05"),
        ("[50, 200]", "[200, 50]", "line 2.*lowest, highest"),
        ("1e-5,", "0,", "log scale needs"),
        ("3600", "t_end", "line 5.*power, dx"),
        ("time: {end: 3600}\n", "", "`time` is missing"),
        ("average", "crossing", "level"),
        ("average", "avg", "line 8.*'average'"),
        ("  0:", "  drag:", "line 9.*twice"),
        ("  power", "\tpower", "line 2"),
        ("postProcessing/*/*/*", "*.csv", "line 12.*quotes"),
    ],
)
def test_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(SteerError, match=f"study.yaml.*{message}"):
        parse(TEXT.replace(old, new))


@given(st.integers(0, len(TEXT)), st.integers(0, 9), st.text("{}[]:,-*&%\"' \n#a1", max_size=3))
def test_any_slip_of_the_keys_parses_or_gives_a_message(at, removed, added):
    try:
        assert parse(TEXT[:at] + added + TEXT[at + removed :]).quantities
    except SteerError as error:
        assert str(error).startswith("study.yaml")


@given(st.text(st.characters(codec="utf-8", max_codepoint=0xFFFF), min_size=1))
def test_any_text_survives_as_a_name_in_a_written_study(name):
    spec = StarterSpec({name: choices_of([name])}, [name], axis=name).spec(Path())

    assert (list(spec.quantities), spec.parameters[name].choices) == ([name], (name,))


def test_settings_are_checked_against_the_parameters():
    spec, good = parse(TEXT), {"power": "120", "dx": "1.0D-4", "model": 2.0}

    assert points.checked(spec, good) == {"power": 120, "dx": 1e-4, "model": "2"}
    for given_values, message in [
        (good | {"pwr": 1}, "no parameter 'pwr'; it has power, dx, model"),
        ({"power": 1}, "--set dx=VALUE --set model=VALUE"),
        (good | {"power": "nan"}, "not a number"),
    ]:
        with pytest.raises(SteerError, match=message):
            points.checked(spec, given_values)


@pytest.mark.parametrize(
    ("text", "hours"), [("1d12h", 36), ("1h 30m", 1.5), ("2D", 48), ("1.5e1h", 15), ("900s", 0.25)]
)
def test_length_of_time_may_have_days_and_several_parts(text, hours):
    assert duration(text) == 3600 * hours


@pytest.mark.parametrize("text", ["12", "1d12", "-1h", "0m", "1,5h", "h", "1e999s"])
def test_doubtful_length_of_time_is_refused(text):
    with pytest.raises(ValueError, match="is not a length of time"):
        duration(text)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("a: {field: T, column: T}", "only one of a column, an expression and a field"),
        ("a: {field: T, plane: z = 5 mm}", "'z = 5 mm' is no plane; write x, y or z"),
        ("a: {field: T, plane: {z: 5}}", "is no plane"),
        ("a: {field: T, plane: z = 1e999}", "is no plane"),
        ("a: {field: T, plane: z = 0,05}", "a decimal comma"),
        ("a: {plane: z = 5}", "a plane cuts a field"),
        ("a: {field: T, plane: z = 5}\n  b: {field: U, plane: y = 5}", "give b `plane: z = 5`"),
        ("a: {field: T}\n  b: {field: U, plane: y = 5}", "give a `plane: y = 5`"),
        ("a: {field: ../T}", "the solver's name for the field"),
        ("a: {field: }", "the solver's name for the field"),
        ("a: {field: T, measure: peak}", "one of the measures max, mean, final, average"),
        ("a: {field: T}\n  b: {field: T}", "a is this field already"),
    ],
)
def test_field_that_cannot_be_forecast_is_refused(entry, message):
    with pytest.raises(SteerError, match=message):
        parse(f"time: {{end: 1}}\nquantities:\n  {entry}\n")
