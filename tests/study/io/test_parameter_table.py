import pytest

from adapters import AdapterError, read_sheet
from steer.errors import SteerError
from steer.study import points, spec_file
from steer.study.io.importing import import_runs
from steer.study.store import Store
from tests import support


@pytest.fixture
def imported(tmp_path):
    """Imports three runs with this table, and gives each parameter's values."""

    def run(table, names="abc"):
        (tmp_path / "table.txt").write_text(table)
        paths = [tmp_path / f"{name}.csv" for name in names]
        for number, path in enumerate(paths):
            path.write_text(f"time,T\n0,300\n1,31{number}\n")
        import_runs(tmp_path / "study", tmp_path / "table.txt", paths, lambda share: None)
        runs = {record.run: record.parameters for record in Store(tmp_path / "study").records()}
        parameters = spec_file.load(tmp_path / "study").parameters
        return {one: [runs[name][one] for name in names] for one in parameters}

    return run


def column(*cells):
    return "run,x\n" + "".join(f'{run},"{cell}"\n' for run, cell in zip("abc", cells, strict=True))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("1,200.5", "1,500", "2,250.75"), [1200.5, 1500, 2250.75]),
        (("10 m/s", "20 m/s", "50m/s"), [10, 20, 50]),
        (("-5°", "0°", "7.5°"), [-5, 0, 7.5]),
        (("1/16", "1/32", "1/64"), [1 / 16, 1 / 32, 1 / 64]),
        (("0012", "2412", "0009"), ["0012", "2412", "0009"]),
        (("2D", "3D", "2D"), ["2D", "3D", "2D"]),
        (("316L", "304L", "6061-T6"), ["316L", "304L", "6061-T6"]),
        (("50/50", "60/40", "70/30"), ["50/50", "60/40", "70/30"]),
        (("STEEL", "steel", "steel"), ["steel"] * 3),
        (("kOmega", "k-omega", "kEpsilon"), ["kOmega", "kOmega", "kEpsilon"]),
        (("caf\u00e9", "cafe\u0301", "Caf\u00e9."), ["caf\u00e9"] * 3),
        (("+x", "-x", "x"), ["+x", "-x", "x"]),
    ],
)
def test_parameter_gets_the_type_that_was_meant(imported, cells, values):
    assert imported(column(*cells)) == {"x": values}
    assert imported(column(*cells)) == {"x": values}  # now by the study.yaml that was written


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (("1,200", "1,500", "900"), "line 2: x is '1,200'.*thousands"),
        (("10 mm", "2 cm", "5 mm"), "line 3: x is '2 cm', but '10 mm'"),
        (("100k", "200k", "500k"), "line 2: x is '100k'.*in full"),
        (("10", "2O", "30"), "line 3: x is '2O'"),
        (("steel", "", "copper"), "line 3: x is blank"),
        (("CO", "Co", "CO"), "line 3: x has both 'Co' and 'CO'"),
    ],
)
def test_doubtful_parameter_is_refused_with_its_line(imported, tmp_path, cells, said):
    with pytest.raises((SteerError, AdapterError), match=said):
        imported(column(*cells))
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    "table",
    [
        ",run,U\n0,a,10\n1,b,20\n2,c,50\n",
        "Unnamed: 0,sample,U\n0,a,10\n1,b,20\n2,c,50\n",
        "#,Case,U,notes\n1,a,10,\n2,b,20,rerun\n3,c,50,\n",
        "U,run\n10,a\n20,b\n50,c\n",
        ",U\na,10\nb,20\nc,50\n",
        "run,U,spare\na,10,\nb,20,\nc,50,\nTotal,80,\n",
        "|   | run | U |\n|--:|:--|--:|\n| 0 | a | 10 |\n| 1 | b | 20 |\n| 2 | c | 50 |\n",
    ],
)
def test_row_numbers_remarks_and_totals_are_no_parameters(imported, table):
    assert imported(table) == {"U": [10, 20, 50]}


def test_choices_that_look_like_numbers_are_pointed_out(imported, caplog):
    caplog.set_level("INFO", "steer")
    assert imported(column("5L", "10L", "20L")) == {"x": ["5L", "10L", "20L"]}
    assert "x is taken as choices, such as '5L'" in caplog.text


def test_row_numbers_are_not_taken_for_runs_that_are_numbered_from_one(imported):
    assert imported(",run,U\n0,1,10\n1,2,20\n2,3,50\n", names="12") == {"U": [10, 20]}


def points_of(tmp_path, table, **parameters):
    (tmp_path / "points.csv").write_text(table)
    spec = support.spec_of(parameters, 1, {"y": {}})
    rows = points.of_sheet(spec, read_sheet(tmp_path / "points.csv"))
    return [value for row in rows for value in points.checked(spec, row).values()]


def test_choice_in_another_spelling_is_the_listed_one_and_a_new_one_is_named(tmp_path, caplog):
    model = {"choices": ["kOmega", "kEpsilon"]}
    found = points_of(tmp_path, "m\nkomega\nK-Epsilon\nlaminar\n", m=model)
    assert found == ["kOmega", "kEpsilon", "laminar"]
    assert "line 4: 'laminar' is not among the choices of m" in caplog.text
    assert points.checked(support.spec_of({"m": model}, 1, {"y": {}}), {"m": "KOMEGA"}) == {
        "m": "kOmega"
    }


def test_parameters_that_differ_only_in_letter_case_share_no_column(tmp_path):
    height, step = [10, 20], {"range": [0.5, 3], "default": 1}

    assert points_of(tmp_path, "H\n13\n", H=height, h=step) == [13, 1]
    assert points_of(tmp_path, "h,H [mm]\n2,13\n", H=height, h=step) == [13, 2]
    with pytest.raises(SteerError, match="a column for h, but none for H"):
        points_of(tmp_path, "h\n2\n", H=height, h=step)
    with pytest.raises(SteerError, match="'DT' may be dT or dt"):
        points_of(tmp_path, "DT\n2\n", dT=height, dt=step)


def test_symbol_in_another_case_is_not_guessed(tmp_path):
    assert points_of(tmp_path, "gas\nCo\nCO\n", gas={"choices": ["CO", "Co"]}) == ["Co", "CO"]
    with pytest.raises(SteerError, match="line 2: gas=Co is nearly CO"):
        points_of(tmp_path, "gas\nCo\n", gas={"choices": ["CO", "NO"]})


def test_choices_that_are_numbers_may_be_typed_like_any(tmp_path):
    assert points_of(tmp_path, "dx;\n0,5;\n1;\n", dx={"choices": ["0.50", "1"]}) == ["0.50", "1"]
    assert points_of(tmp_path, "naca\n12\n", naca={"choices": ["0012"]}) == ["0012"]


@pytest.mark.parametrize("table", ["D\n10 mm\n", "D (mm)\n10\n"])
def test_value_with_a_unit_must_lie_in_the_range(tmp_path, table):
    assert points_of(tmp_path, table, D=[5, 50]) == [10]
    with pytest.raises(SteerError, match=r"line 2: D is 10 mm.*converts no units"):
        points_of(tmp_path, table, D=[0.005, 0.05])
