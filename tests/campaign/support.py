"""Starting campaigns, and looking at their runs."""

import itertools
import json
import os
import subprocess

from typer.testing import CliRunner

from steer.campaign.run_template import RunTemplate
from steer.cli import app
from steer.study.store import Store
from tests.support import spec_of

SIX = "a\n1\n2\n3\n4\n5\n6\n"
# A run with a > 2 waits until the study has a file named go.
GATED = "touch began; while [ {{ a }} -gt 2 -a ! -e ../../../go ]; do sleep 0.05; done; ROWS"


def sweep(study, *options):
    """The words after `steer` that run the points beside the study."""
    return "campaign", study, "--points", study.parent / "points.csv", "--json", *options


def runs_after(*words, code=0, **environment):
    """The study's runs after a campaign whose manager is this process, which saves its imports."""
    result = CliRunner().invoke(app, list(map(str, words)), env=environment, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout.splitlines()[-1])["runs"]


def completed(study):
    """The value of `a` in each completed run."""
    return sorted(r.parameters["a"] for r in Store(study).records() if r.status == "completed")


def waiting(study):
    """The live runs of GATED that wait for the file go."""
    live = [record for record in Store(study).records() if record.status == "running"]
    began = [record for record in live if (study / "runs" / record.run / "work/began").exists()]
    return [record for record in began if record.parameters["a"] > 2]


def seen_by(study, record, name):
    """The text of a file that a run's command has written."""
    return (study / "runs" / record.run / "work" / name).read_text().strip()


def overlapping(records):
    """The pairs of these ended runs that were in flight together."""
    pairs = itertools.combinations(records, 2)
    return [(a, b) for a, b in pairs if a.launched < b.ended and b.launched < a.ended]


def start(*words, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(list(map(str, words)), env=os.environ | environment, **pipes)


def output_of(process, code=0):
    said = process.communicate(timeout=120)[0]
    assert process.returncode == code, said
    return said


def run_template(study, command="true", **solver):
    parameters = {"a": [0, 1e3], "m": {"choices": ["x"]}}
    spec = spec_of(parameters, 1, {"y": {}}, solver={"command": command, **solver})
    return RunTemplate(study, spec)
