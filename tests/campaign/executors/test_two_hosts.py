"""A campaign under MPI, across two network namespaces."""

import json
import shlex
import signal

import psutil
import pytest

from steer.running.process import tree
from steer.study.store import Store
from tests import toy_solver
from tests.campaign.support import output_of, seen_by, start, sweep
from tests.support import STEER, TOY, edit, eventually

POINTS = "power,rate\n60,0.3\n65,0.35\n70,0.4\n75,0.45\n80,0.5\n85,0.4\n"


@pytest.fixture
def on(two_hosts):
    """Starts a command on a host, and ends what a failed test leaves."""
    started = []

    def on(host, *words, **environment):
        started.append(start(two_hosts, host, shlex.join(map(str, words)), **environment))
        return started[-1]

    yield on
    for process in started:
        if process.poll() is None:
            root = psutil.Process(process.pid)
            tree.send([root, *tree.descendants(root)], signal.SIGKILL)
            process.wait()


def test_runs_finish_while_the_link_is_cut_and_the_campaign_goes_on(
    toy, two_hosts, on, mpich, needs
):
    needs("mpiexec")
    # The middle two of six runs, after the study's 32, are simulated while the link is cut.
    command = (
        f"{mpich[0]} -launcher fork -verbose -n 1 true | grep 'proxy: ' > ranks; "
        "{% if run in ('run-0035', 'run-0036') %}"
        "until test -e ../../../cut; do sleep .05; done; export TOY_PACE=0.02; "
        "{% endif %}" + shlex.join(TOY) + " {{ power }} {{ rate }}; touch done"
    )
    edit(toy / "study.yaml", "watch: out.csv", f"watch: out.csv, command: {json.dumps(command)}")
    (toy.parent / "points.csv").write_text(POINTS)
    (toy.parent / "nodes").write_text("alpha\nbeta\nbeta\n")
    mpiexec = "mpiexec", "--mca", "plm_rsh_agent", two_hosts, "--host", "alpha:1,beta:2", "-n", 3
    store = Store(toy)

    def runs():
        return [record for record in store.records() if record.campaign]

    environment = {"TOY_PACE": "0.5", "PBS_NODEFILE": str(toy.parent / "nodes")}
    campaign = on("alpha", *mpiexec, *STEER, *sweep(toy), **environment)
    eventually(lambda: len(runs()) == 4 or campaign.poll() is not None)
    assert campaign.poll() is None, campaign.stdout.read()
    output_of(on("beta", "ip", "link", "set", "wire", "down"))
    (toy / "cut").touch()

    eventually(lambda: len(list(toy.glob("runs/*/work/done"))) == 4)
    output_of(on("beta", "ip", "link", "set", "wire", "up"))

    output_of(campaign)
    stopped = [("stopped", "calibrated")] * 2
    endings = [(run.status, run.rule) for run in runs()]
    assert endings == [*stopped, *[("completed", "calibrated")] * 2, *stopped]
    for run in runs():
        truth = toy_solver.temperature(run.parameters["power"], run.parameters["rate"], 10)
        assert run.final["T"].value == pytest.approx(truth, abs=0.5)
        assert run.owner.host == "beta" and "proxy: beta (1 cores)" in seen_by(toy, run, "ranks")
