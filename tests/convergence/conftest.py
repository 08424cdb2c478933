import pytest

from steer.convergence import steps, table
from steer.convergence.request import ConvergenceRequest


@pytest.fixture
def of_table(tmp_path):
    """Gives the result of a table with this text."""

    def run(text, over=None, cells=None, dim=None, **more):
        (path := tmp_path / "grids.csv").write_text(text, encoding="utf-8")
        return table.converge(path, ConvergenceRequest(steps.chosen(over, cells, dim), **more))

    return run
