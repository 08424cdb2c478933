import csv
import itertools
from xml.etree import ElementTree

import numpy as np
import pytest

from adapters import AdapterError
from steer.convergence import outlook, paper_table, plot, steps, table
from steer.convergence.files import Files
from steer.convergence.request import Request, stated_orders, stated_targets
from steer.errors import SteerError
from tests.convergence import made

NASA = "dx,f\n1,0.97050\n2,0.96854\n4,0.96178\n"


@pytest.fixture
def converge(tmp_path):
    def run(text, over=None, cells=None, dim=None, **more):
        (path := tmp_path / "grids.csv").write_text(text, encoding="utf-8")
        return table.converge(path, Request(steps.chosen(over, cells, dim), **more))

    return run


def two_steps(grids, value=lambda dx, dt: 5 + 0.3 * dx**2 - 0.2 * dt):
    return "dx,dt,f\n" + "".join(f"{dx},{dt},{value(dx, dt)!r}\n" for dx, dt in grids)


@pytest.mark.parametrize(
    ("cells", "dim", "values", "kind", "order", "limit", "gci"),
    [
        ((18000, 8000, 4500), 2, (6.063, 5.972, 5.863), "monotone", 1.5340, 6.1685, 0.02175),
        ((18000, 4500, 980), 2, (10.788, 10.725, 10.605), "monotone", 0.7519, 10.8801, 0.01067),
        ((18000, 4500, 980), 2, (6.0042, 5.9624, 6.0909), "oscillatory", 1.5077, 6.0269, 0.00472),
        ((64, 8, 1), 3, (0.97050, 0.96854, 0.96178), "monotone", 1.7862, 0.97130, 0.00103),
    ],
)
def test_published_examples_come_out_in_any_row_order(
    converge, cells, dim, values, kind, order, limit, gci
):
    for rows in itertools.permutations(zip(cells, values, strict=True)):
        text = "N,f\n" + "".join(f"{count},{value}\n" for count, value in rows)
        found = converge(text, cells="N", dim=dim).quantities["f"]
        assert found.kind == kind and found.values == list(values)
        assert (found.order, found.limit) == pytest.approx((order, limit), abs=5e-5)
        assert found.gci == pytest.approx(gci, abs=5e-6)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffGrid study\r\n\r\ndx;f\r\n1;0,97050\r\n2;0,96854\r\n4;0,96178\r\n;\r\n",
        "# DX f\n1 0.97050\n2 0.96854\n4 0.96178\n",
        "mesh,dx,f\nfine,1,0.97050\nmedium,2,0.96854\ncoarse,4,0.96178\n",
        ",dx,f\n0,1,0.97050\n1,2,0.96854\n2,4,0.96178\n",
        NASA + "2.0,0.96854\n",
    ],
)
def test_table_as_people_save_it_gives_the_same(converge, text):
    assert converge(text).quantities == converge(NASA).quantities


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (NASA + "2,0.9\n", "dx = 2 is repeated, in rows 2 and 4"),
        (NASA.replace("0.96854", ""), "line 3: f is blank"),
        (NASA.replace("0.96854", "nan"), "line 3: f is 'nan'"),
        (NASA.replace("0.96854", "1e300"), "blew up"),
        (NASA.replace("\n1,", "\n0,"), "dx is 0 in row 1"),
        ("dx,f\n1,1\n1.001,1.1\n2,3\n", "ratio of only 1.001"),
        ("dx,f\n1,1\n2,3\n", "--order 2"),
        ("dx,f\n1,1\n", "one grid"),
        (NASA.replace("dx", "h"), "--over COLUMN"),
        ("dx,f\n1,1 K\n2,2 K\n4,5 K\n", "unit in the header"),
        ("dx,f\n" + "1,1\n" * 201, "200 rows"),
    ],
)
def test_unusable_table_is_refused_with_its_cause(converge, text, said):
    with pytest.raises((SteerError, AdapterError), match=f"grids.csv.*{said}"):
        converge(text)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: steps.chosen(None, "N", None),
        lambda: steps.chosen(None, "N", 4),
        lambda: steps.chosen("dx,dx", None, None),
        lambda: stated_orders("0"),
        lambda: stated_orders("second"),
        lambda: stated_targets(["-1%"]),
        lambda: Request(orders=stated_orders("1,5")),
        lambda: Request(ratio=float("nan")),
    ],
)
def test_bad_option_is_named(attempt):
    with pytest.raises(SteerError, match=r"^--"):
        attempt()


def test_limit_of_zero_and_finest_value_of_zero_are_numbers(converge):
    found = converge("dx,a,b\n1,0.01,0\n2,0.04,0.03\n4,0.16,0.15\n").quantities
    assert (found["a"].limit, found["b"].limit) == pytest.approx((0, -0.01))
    assert found["a"].gci == pytest.approx(1.25) and found["b"].gci is None


def test_cell_counts_taken_for_steps_get_a_hint(converge):
    result = converge("n,f\n10,1.16\n20,1.04\n40,1.01\n", over="n")
    assert result.quantities["f"].limit is None and "--cells n" in result.notes[0]


def test_grids_that_change_nothing_are_doubted(converge):
    assert "dx reaches the solver" in converge("dx,f\n1,2.5\n2,2.5\n4,2.5\n").notes[0]
    assert "reaches" not in converge("dx,f,g\n1,2.5,1\n2,2.5,4\n4,2.5,16\n").notes[0]


def test_missed_target_says_which_step_would_meet_it(converge):
    text = "dx,a,b\n1,1.01,1.01\n2,1.04,1.04\n4,1.16,1.16\n"
    result = converge(text, targets=stated_targets(["2%", "b=0.000125"]))
    assert [found.target_met for found in result.quantities.values()] == [True, False]
    assert result.target_met is False and "dx = 0.1" in result.notes[0]
    assert result.next_grid.uncertainty["b"] == pytest.approx(0.0125 / 4)
    assert outlook.next_changes(result.quantities["b"], 2.0) == pytest.approx([0.01 - 0.0025])


@pytest.mark.parametrize(
    "grids",
    [
        [(1, 1), (2, 1), (4, 1), (1, 2), (1, 4)],
        [(4, 4), (2, 4), (1, 4), (4, 2), (4, 1)],
        list(itertools.product([1, 1.5, 3], [1, 2, 3])),
        np.random.default_rng(0).uniform(1, 4, (8, 2)).tolist(),
    ],
    ids=["from the finest", "from the coarsest", "every pair", "scattered"],
)
def test_two_steps_are_extrapolated_each_with_its_order(converge, grids):
    found = converge(two_steps(grids), over="dx,dt").quantities["f"]
    assert found.limit == pytest.approx(5, abs=1e-6) and found.uncertainty >= 0.5
    assert [line.estimate.order for line in found.along.values()] == pytest.approx([2, 1], 1e-5)


def test_ladders_that_cross_on_a_coarse_grid_allow_for_the_steps_joint_effect(converge):
    grids = [(1, 1), (0.5, 1), (0.25, 1), (0.125, 1), (1, 0.5), (1, 0.25), (1, 0.125)]
    text = two_steps(grids, lambda dx, dt: (1 + 0.2 * dx**2) * (1 + 0.2 * dt**2))
    found = converge(text, over="dx,dt").quantities["f"]
    assert 0.03 < abs(found.limit - 1) < found.uncertainty


def test_steps_refined_together_make_one_ladder(converge):
    result = converge(two_steps([(1, 1), (2, 4), (4, 16)]), over="dx,dt")
    assert result.quantities["f"].limit == pytest.approx(5) and "together" in result.notes[0]
    assert result.next_grid.steps == {"dx": 0.5, "dt": 0.25}


def test_one_diverging_step_leaves_no_limit(converge):
    grids = [(1, 1), (2, 1), (4, 1), (1, 2), (1, 4)]
    for some in (grids, np.random.default_rng(0).uniform(1, 4, (8, 2)).tolist()):
        found = converge(two_steps(some, lambda dx, dt: dx**2 + 1 / dt), over="dx,dt")
        assert (found.quantities["f"].kind, found.quantities["f"].limit) == ("divergent", None)


def test_grids_that_mix_the_steps_errors_are_refused(converge):
    with pytest.raises(SteerError, match="do not tell the errors"):
        converge(two_steps([(1, 4), (2, 1), (4, 2)]), over="dx,dt")
    with pytest.raises(SteerError, match="dt takes too few"):
        converge(two_steps([(1, 1), (2, 1), (4, 1)]), over="dx,dt")


def test_names_stay_text_in_every_file(converge, tmp_path):
    name = r"=a|<b>&$\input{x}_1$"
    result = converge(NASA.replace(",f", f",{name}"))
    for ending in (".md", ".tex", ".csv"):
        Files(table=tmp_path / f"out{ending}").write(result)
    Files(plot=tmp_path / "out.svg").write(result)
    assert r"| =a\|\<b\>\&\$\\input{x}\_1\$ |" in (tmp_path / "out.md").read_text()
    assert r"\&\$\textbackslash{}input\{x\}\_1\$" in (tmp_path / "out.tex").read_text()
    assert next(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == ["", f"'{name}"]
    assert not list(ElementTree.parse(tmp_path / "out.svg").iterfind(".//{*}b"))


def test_paper_table_has_celiks_rows(converge):
    text = "N,L\n18000,6.063\n8000,5.972\n4500,5.863\n"
    rows = dict(paper_table.rows(converge(text, cells="N", dim=2)))
    assert rows["N=8000"] == "5.972" and rows["refinement ratios"] == "1.5, 1.333"
    assert rows["approximate relative error"] == "1.501%"
    assert rows["extrapolated relative error"] == "1.71%" and rows["fine-grid GCI"] == "2.175%"


def test_plot_shows_each_grids_error_on_logarithmic_axes(converge):
    result = converge("dx,a,flat,wild\n1,1.01,2,1\n2,1.04,2,3\n4,1.16,2,4\n")
    errors, _, changes = plot.figure(result).axes
    assert errors.get_xscale() == errors.get_yscale() == "log"
    np.testing.assert_allclose(errors.lines[0].get_xydata(), [[1, 0.01], [2, 0.04], [4, 0.16]])
    np.testing.assert_allclose(changes.lines[0].get_xydata(), [[1, 2], [2, 1]])


def test_command_writes_only_what_is_asked_and_never_over_its_input(tmp_path):
    (grids := tmp_path / "grids.csv").write_text(NASA)
    said, result = made.command(grids, "--table", tmp_path / "t.md")
    found = result["quantities"]["f"]
    assert found.keys() >= {"kind", "order", "limit", "uncertainty", "gci"}
    assert found["limit"] == pytest.approx(0.97130, abs=5e-6) and "time step" in said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["grids.csv", "t.md"]
    with pytest.raises(SteerError, match="overwrite the input"):
        made.command(grids, "--table", tmp_path / ".." / tmp_path.name / "grids.csv")
    assert grids.read_text() == NASA
