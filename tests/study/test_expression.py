"""A quantity that is arithmetic on columns."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steer import SteerError, Study
from steer.campaign.rendering import Renderer
from steer.study import expression, sources, spec_file
from steer.study.io import importing
from steer.study.store import Store
from tests.support import made_run, spec_of, stored, training_runs

STUDY = """\
parameters: {U: [1, 9]}
time: {end: 20}
quantities:
  drag: {column: Cd, measure: final}
  efficiency:
    measure: final
    expression: Cl / Cd
training: {automatic: false}
"""
TIMES = np.arange(21.0)
ROW = {"a": 1.5, "b": -2.25, "µ": 7.0}


def value(text, **columns):
    arrays = {name: np.array(values, float) for name, values in columns.items()}
    return expression.parse(text).evaluate(arrays).tolist()


def longer(inner):
    signs = st.sampled_from(["+", "-", "*", "/", " // ", " % "])
    return st.one_of(
        st.builds("{}{}{}".format, inner, signs, inner),
        st.builds("({})".format, inner),
        st.builds("-{}".format, inner),
        st.builds("{} ** {}".format, st.sampled_from("ab"), st.sampled_from(["2", "-1", "2**2"])),
        st.builds("{}({})".format, st.sampled_from(["abs", "floor", "int", "round"]), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
    )


@given(st.recursive(st.sampled_from(["a", "b", "2", "0.5", "3e-1", "pi"]), longer, max_leaves=8))
def test_expression_has_the_value_that_python_gives_it(text):
    text = f"a * 0 + {text}"
    try:
        expected = eval(text, {"floor": math.floor, "pi": math.pi, **ROW})
    except ZeroDivisionError:
        return
    columns = {name: np.array([one]) for name, one in ROW.items()}

    assert expression.values_of(expression.parse(text).source, columns)[0] == pytest.approx(
        expected
    )


@given(st.lists(st.sampled_from([*"ab1.e()*/-,'\"^#[ \n\0", "**", "max(", 'column("', "9e99"])))
def test_any_text_is_refused_or_has_a_value(pieces):
    try:
        parsed = expression.parse("".join(pieces))
    except ValueError as error:
        assert ";" in str(error) or "take" in str(error) or "large" in str(error)
    else:
        assert parsed.evaluate(dict.fromkeys(parsed.columns, np.ones(2))).shape == (2,)


@pytest.mark.parametrize("name", expression.FUNCTIONS)
def test_function_is_the_one_of_solver_derived(name):
    text = f"{name}(a, 2)" if expression.FUNCTIONS[name].most > 1 else f"{name}(a)"

    assert value(text, a=[2.567]) == [pytest.approx(Renderer().evaluate(text, {"a": 2.567}))]


def test_any_column_can_be_named():
    columns = {"forces:Cl(f)": [6], "0": [2], "µ": [1], "lambda": [1]}

    assert value("""column("forces:Cl(f)") / column('0') + µ + lambda""", **columns) == [5]


def test_arithmetic_without_a_value_is_told_from_a_column_without_a_number():
    assert value("a / b", a=[0, 1, 1], b=[0, 0, 2]) == [np.inf, np.inf, 0.5]
    assert value("a + 9 ** 9 ** 9 ** 9", a=[1]) == value("sqrt(a)", a=[-1]) == [np.inf]
    assert np.isnan(value("a ** 0", a=[np.nan])).all()


def test_number_goes_with_every_cell_of_a_field():
    assert value("T / a", T=[[2, 4], [9, 12]], a=[2, 3]) == [[1, 2], [3, 4]]
    with pytest.raises(SteerError, match="one shape"):
        value("T / p", T=[[2, 4]], p=[[1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Cl ^ 2", r"write a power as \*\*"),
        ("Cl / (Cd", "close every bracket"),
        ("Cl * 0,5", "decimal point"),
        ("Cl#Cd", "'#' cannot come after Cl"),
        ("Cl(f) / Cd", "Cl is none of the functions"),
        ("c_1[2]", r'column\("its name"\)'),
        ("max(Cl)", "choose a measure"),
        ("2 * pi", "names no column"),
        ("", "ends too soon"),
        ("__import__('os').getpid()", "none of the functions"),
        ("Cl.real", "cannot come after Cl"),
        ("Cl * 1e999", "too large"),
        ("(" * 400 + "Cl" + ")" * 400, "nested"),
        ("Cl" + "+1" * 600, "longer than"),
        ("Cl / drag", "drag is a quantity, read from Cd"),
        ("Cd * U", "U is a parameter"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_expression_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(SteerError, match=f"line 7.*{message}"):
        spec_file.parse(STUDY.replace("Cl / Cd", text).encode(), tmp_path)


def test_program_gives_an_expression_or_its_columns(tmp_path):
    spec = spec_file.parse(STUDY.encode(), tmp_path)

    for values in ({"drag": [2], "Cl": [6]}, {"drag": [2], "efficiency": [3]}):
        assert sources.given(spec, [0], values).values == {"drag": 2, "efficiency": 3}
    with pytest.raises(SteerError, match=r"drag, efficiency \(or Cl and Cd\)"):
        sources.given(spec, [0], {"drag": [2]})


def test_quantity_with_its_columns_name_is_always_worked_out():
    spec = spec_of({}, 1, {"T": {"expression": "T - 273"}})

    assert sources.given(spec, [0], {"T": [300]}).values == {"T": 27}


def imported(tmp_path, drag):
    study = stored(tmp_path / "study", STUDY, [])
    rows = "".join(f"{t},{3 * d},{d}\n" for t, d in zip(TIMES, drag, strict=True))
    (tmp_path / "a.csv").write_text("time,Cl,Cd\n" + rows)
    (tmp_path / "p.csv").write_text("run,U\na,2\n")
    importing.import_runs(study, tmp_path / "p.csv", [tmp_path / "a.csv"], lambda share: None)
    return Store(study).record("a"), Study.open(study).to_pandas().iloc[0]


def test_no_value_in_the_first_row_costs_nothing(tmp_path):
    record, row = imported(tmp_path, TIMES)

    assert (record.start, row["drag"], row["efficiency"]) == (0, 20, 3)


def test_no_value_later_costs_only_that_quantitys_answer(tmp_path):
    record, row = imported(tmp_path, 20 - TIMES)

    assert (record.broke, row["drag"]) == (False, 0) and np.isnan(row["efficiency"])
    assert "efficiency has no value at 20" in record.reason


def test_run_whose_expression_loses_its_value_counts_against_the_risk():
    spec = spec_of({}, 20, {"root": {"expression": "sqrt(y)"}})
    runs = [made_run(n, {}, TIMES, {"y": top - TIMES}) for n, top in enumerate((30, 15, -1))]

    good, lost = training_runs(spec, runs)

    assert (good.whole, lost.whole, lost.broke, lost.calibrates) == (True, False, True, True)
