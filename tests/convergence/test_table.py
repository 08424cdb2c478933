import itertools

import pytest

from adapters import AdapterError
from steer.convergence.output.text import remarks
from steer.convergence.request import parse_targets
from steer.errors import SteerError
from tests.convergence.made import NASA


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
    of_table, cells, dim, values, kind, order, limit, gci
):
    for rows in itertools.permutations(zip(cells, values, strict=True)):
        text = "N,f\n" + "".join(f"{count},{value}\n" for count, value in rows)
        found = of_table(text, cells="N", dim=dim).quantities["f"]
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
def test_table_as_people_save_it_gives_the_same(of_table, text):
    assert of_table(text).quantities == of_table(NASA).quantities


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (NASA + "2,0.9\n", "line 5: dx = 2 is repeated"),
        (NASA.replace("0.96854", ""), "line 3: f is blank"),
        (NASA.replace("0.96854", "nan"), "line 3: f is 'nan'"),
        (NASA.replace("0.96854", "1e300"), "blew up"),
        (NASA.replace("\n1,", "\n0,"), "line 2: dx is 0"),
        ("dx,f\n1,1\n1.001,1.1\n2,3\n", "ratio of only 1.001"),
        ("dx,f\n1,1\n2,3\n", "--order 2"),
        ("dx,f\n1,1\n", "one grid"),
        (NASA.replace("dx", "h"), "--over COLUMN"),
        ("dx,f\n1 mm,1\n2 mm,2\n1 cm,5\n", "line 4: dx is '1 cm', but '1 mm' above"),
        ("dx,N\n1,1600\n2,400\n4,100\n", "'N' follows the size.*--quantity"),
        ("mesh,dx,f\na,1,3\nb,2,4\nc,4,8\nMittel,2.3,5\n", "line 5: this row looks like a Total"),
        ("mesh,dx,f\na,1,3\nb,2,4\nc,4,8\nStd dev,1.5,2.6\n", "line 5: this row looks like a"),
        (NASA + "7,2.90082\n", "line 5: this row looks like a Total"),
        ("mesh,dx,f\na,1,3\nb,2,4\nc,4,8\nTotal,9,1\n", "line 5: this row looks like a Total"),
        ("mesh,fine,medium,coarse\ndx,1,2,4\nf,3,4,8\n", "dx is a row"),
        ("dx,f\n" + "1,1\n" * 201, "200 rows"),
    ],
)
def test_unusable_table_is_refused_with_its_cause(of_table, text, said):
    with pytest.raises((SteerError, AdapterError), match=f"grids.csv.*{said}"):
        of_table(text)


def test_limit_of_zero_and_finest_value_of_zero_are_numbers(of_table):
    found = of_table("dx,a,b\n1,0.01,0\n2,0.04,0.03\n4,0.16,0.15\n").quantities
    assert (found["a"].limit, found["b"].limit) == pytest.approx((0, -0.01))
    assert found["a"].gci == pytest.approx(1.25) and found["b"].gci is None


def three_grids(header, cells, between=","):
    """A table with one more column, whose Cd tends to 0.296."""
    rows = zip([header, *cells], ["Cd", "0.312", "0.300", "0.297"], strict=True)
    return "".join(f"{first}{between}{second}\n" for first, second in rows)


@pytest.mark.parametrize(
    ("cells", "finest"),
    [
        (('"4,500"', '"18,000"', '"72,000"'), 72000),
        (("900", "3 600", "14 400"), 14400),
        (("500K", "2M", "8M"), 8e6),
        (("0.25 million", "1 million", "4 million"), 4e6),
        (("4.5k cells", "18k cells", "72k cells"), 72000),
        (("32x16", "64 x 32", "128\u00d764"), 8192),
        (("32x32x1", "64^2", "128²"), 16384),
        (("2.5x10^5", "10^6", "4e6"), 4e6),
    ],
)
def test_counts_of_cells_are_read_as_typed(of_table, cells, finest):
    result = of_table(three_grids("cells", cells), cells="cells", dim=2)
    assert result.grids[0].steps == {"cells": finest}
    assert result.quantities["Cd"].limit == pytest.approx(0.296)


def test_counts_are_whole_also_beside_decimal_commas(of_table):
    result = of_table("N;Cd\n900;0,312\n3.600;0,300\n14.400;0,297\n", cells="N", dim=2)
    assert [grid.steps["N"] for grid in result.grids] == [14400, 3600, 900]


def test_count_on_other_axes_than_stated_is_refused(of_table):
    with pytest.raises(AdapterError, match=r"line 2: N is '8x8'.*--dim 2"):
        of_table(three_grids("N", ("8x8", "16x16", "32x32")), cells="N", dim=1)


@pytest.mark.parametrize(
    "text",
    [
        three_grids("dx", ("1/16", "1/32", "1/64")),
        three_grids("dx", ("2^-4", "2^-5", "2^-6")),
        three_grids("dx", ("4 mm", "2 mm", "1mm")),
        three_grids("dx [mm]", ("4", "2", "1")),
        "# Grids\n\nThree, at Re 100.\n\n| mesh | dx | Cd |\n|--|:-:|--:|\n| A | 4 | 0.312 |\n"
        "| B | 2 | 0.300 |\n| **C** | 1 | **0.297** |\n\nTable 1, with 2 columns\n",
        "\\begin{tabular}{rr}\n$dx$ & Cd \\\\ \\hline\n4 & 0.312 \\\\\n2 & 0.300 \\\\\n1 & 0.297\n",
        "```csv\ndx,Cd\n4,0.312\n2,0.300\n1,0.297\nExtrapolated,0.296\n```\n",
        "mesh,dx,Cd\na,4,0.312\nb,2,0.300\nreference,1,0.297\nexact,0,0.296\nExp.,-,0.29\n",
        "dx Cd\n-- ----\n4 0.312\n2 0.300\n1 0.297\n",
        "mesh,dx,Cd\na,4,0.312\nb,2,0.300\nc,1,0.297\nTotal,7,0.909\nMean,2.33,0.303\n",
    ],
)
def test_typed_table_gives_its_limit(of_table, text):
    result = of_table(text)
    assert len(result.grids) == 3 and result.quantities["Cd"].limit == pytest.approx(0.296)


def with_column(name, cells):
    return three_grids(
        f"{name},dx", [f"{cell},{dx}" for cell, dx in zip(cells, "421", strict=True)]
    )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("N", (400, 1600, 6400)),
        ("nx", (5, 9, 17)),
        ("tets", (10234, 77012, 598311)),
        ("cells", ("500K", "2M", "8M")),
        ("Cells (millions)", (0.1, 0.8, 6.4)),
        ("mesh", (10, 20, 30)),
        ("Grid no.", ("1", "2", "3b")),
        ("k", (3, 2, 1)),
        ("h^2", (0.16, 0.04, 0.01)),
        ("y+", (3.9, 2.1, 1.0)),
        ("dt", (0.01, 0.005, 0.002)),
        ("iterations", (900, 1500, 1400)),
        ("Time (s)", (3.1, 4.2, 9.5)),
        ("CPU hours", (0.5, 4.1, 35.2)),
        ("change %", ("-", 3.8, 1.0)),
        ("error", (0.015, 0.003, 0)),
        ("GCI", ("", "", 0.4)),
    ],
)
def test_column_that_is_no_result_is_left_out_with_a_note(of_table, name, cells):
    result = of_table(with_column(name, cells), targets=parse_targets(["1%"]))
    assert list(result.quantities) == ["Cd"] and result.target_met
    assert any(note.startswith(repr(name)) for note in result.notes)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("h", (41.0, 44.1, 44.9)),
        ("N", (1200, 1260, 1275)),
        ("level", (1.52, 1.43, 1.41)),
        ("time", (0.8, 1.7, 1.9)),
        ("cycles", (9000, 9600, 9750)),
        ("L2 error", (0.16, 0.04, 0.01)),
        ("stress", (250, 354, 500)),
        ("T", ("312 K", "300 K", "297 K")),
    ],
)
def test_result_is_kept_whatever_its_name(of_table, name, cells):
    assert name in of_table(with_column(name, cells)).quantities


def test_column_that_is_asked_for_is_taken(of_table):
    result = of_table(with_column("N", (400, 1600, 6400)), quantities=("N",))
    assert result.quantities["N"].kind == "divergent"


def test_values_that_have_no_limit_are_listed(of_table):
    result = of_table("dx,p\n4,-6.3\n2,-5.5\n1,-4.3\n")

    assert "p: from the finest grid on, the values are -4.3, -5.5, -6.3." in remarks(result)
