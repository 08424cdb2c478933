"""Studies of a made-up solver whose limit and order are known."""

import json

import numpy as np
from typer.testing import CliRunner

from steer.cli import app
from tests import support

NASA = "dx,f\n1,0.97050\n2,0.96854\n4,0.96178\n"  # a table whose limit is 0.97130
TIMES = np.linspace(0, 10, 101)
STUDY = """\
parameters:
  a: [1, 2]
  dx: [0.01, 1]
time: {end: 10}
quantities:
  y: {tolerance: 0.001}
training: {automatic: false}
"""


def command(*words):
    """`steer converge` in this process, which saves its imports. Gives the text and the JSON."""
    done = CliRunner().invoke(app, ["converge", *map(str, words), "--json"], catch_exceptions=False)
    return done.stdout, json.loads(done.stdout.splitlines()[-1])


def limit(a, times=TIMES):
    return a * (1 - np.exp(-times / a))


def solved(a, dx, times=TIMES):
    """Its error changes sign along the run."""
    return limit(a, times) + np.cos(times) * dx**2 + 0.3 * np.sin(times) * dx**3


def run(name, a, dx, times=TIMES, **fields):
    values = {"y": solved(a, dx, times)}
    return support.made_run(name, {"a": a, "dx": dx}, times, values, end=10, **fields)


def ladder(a=1.5):
    return [run(int(100 * a) + number, a, dx) for number, dx in enumerate([0.1, 0.4, 0.2])]
