"""A server that dies says why."""

import os
import shlex

import pytest

from tests.support import ROOT, TOY, edit, eventually, toy_run


@pytest.fixture
def broken_torch(tmp_path):
    """The environment of an installation in which only the server cannot start."""
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/torch.py").write_text("raise ImportError('libtorch is gone\\nSee above.')")
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path / "broken"), str(ROOT)])}


def test_run_gives_the_cause_of_its_servers_death_in_one_line(toy, work, live, broken_torch):
    run = live(toy_run(toy), TOY_PACE="0.3", **broken_torch)

    run.hear("server has died")
    (work / "GO").touch()

    result = run.result()
    assert "has died: ImportError: libtorch is gone See above.\n" in result.err
    assert result.code == 0 and "Traceback" not in result.err


def test_campaign_gives_the_cause_while_its_run_goes_on(toy, work, live, broken_torch):
    command = shlex.join(TOY) + " {{ power }} {{ rate }}"
    edit(toy / "study.yaml", "watch: out.csv", f"watch: out.csv, command: '{command}'")
    (work / "points.csv").write_text("power,rate\n70,0.4\n")
    campaign = live(["campaign", toy, "--points", "points.csv"], TOY_PACE="0.3", **broken_torch)

    eventually(lambda: "libtorch is gone" in campaign.said(), campaign.said, seconds=20)
    (next(toy.glob("runs/*/work")) / "GO").touch()

    result = campaign.result()
    assert result.code == 0 and result.err.count("has died") == 1
