import itertools

import pytest

from adapters import AdapterError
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
def test_unusable_table_is_refused_with_its_cause(of_table, text, said):
    with pytest.raises((SteerError, AdapterError), match=f"grids.csv.*{said}"):
        of_table(text)


def test_limit_of_zero_and_finest_value_of_zero_are_numbers(of_table):
    found = of_table("dx,a,b\n1,0.01,0\n2,0.04,0.03\n4,0.16,0.15\n").quantities
    assert (found["a"].limit, found["b"].limit) == pytest.approx((0, -0.01))
    assert found["a"].gci == pytest.approx(1.25) and found["b"].gci is None
