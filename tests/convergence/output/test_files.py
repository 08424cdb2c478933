import csv
from xml.etree import ElementTree

import numpy as np
import pytest

from steer.convergence.output import plot
from steer.convergence.output.files import OutputFiles, paper_table
from steer.errors import SteerError
from tests.convergence import made
from tests.convergence.made import NASA


def test_names_stay_text_in_every_file(of_table, tmp_path):
    name = r"=a|<b>&$\input{x}_1$"
    result = of_table(NASA.replace(",f", f",{name}"))
    for ending in (".md", ".tex", ".csv"):
        OutputFiles(table=tmp_path / f"out{ending}").write(result)
    OutputFiles(plot=tmp_path / "out.svg").write(result)
    assert r"| =a\|\<b\>\&\$\\input{x}\_1\$ |" in (tmp_path / "out.md").read_text()
    assert r"\&\$\textbackslash{}input\{x\}\_1\$" in (tmp_path / "out.tex").read_text()
    assert next(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == ["", f"'{name}"]
    assert not list(ElementTree.parse(tmp_path / "out.svg").iterfind(".//{*}b"))


def test_paper_table_has_celiks_rows(of_table):
    text = "N,L\n18000,6.063\n8000,5.972\n4500,5.863\n"
    rows = dict(paper_table(of_table(text, cells="N", dim=2)))
    assert rows["N=8000"] == "5.972" and rows["refinement ratios"] == "1.5, 1.333"
    assert rows["approximate relative error"] == "1.501%"
    assert rows["extrapolated relative error"] == "1.71%" and rows["fine-grid GCI"] == "2.175%"


def test_plot_shows_each_grids_error_on_logarithmic_axes(of_table):
    result = of_table("dx,a,flat,wild\n1,1.01,2,1\n2,1.04,2,3\n4,1.16,2,4\n")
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
