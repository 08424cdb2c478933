"""The checks that every listed executor passes, under its real launcher."""

import itertools
import json
import signal
import sys

import psutil
import pytest

from steer.campaign.executors import EXECUTORS
from steer.running.process import tree
from steer.study.store import Store
from tests.campaign.support import (
    GATED,
    completed,
    output_of,
    overlapping,
    runs_after,
    seen_by,
    start,
    sweep,
    waiting,
)
from tests.support import STEER, eventually

CORES = 2
with_mpich_too = pytest.mark.parametrize("launch", [*EXECUTORS, "mpich"], indirect=True)


def launcher_of(name, request, needs):
    """The words and the environment that give a command two cores and GPUs under this executor."""
    match name:
        case "local":
            return (), {}
        case "mpi":
            needs("mpiexec")
            return ("mpiexec", "-n", CORES + 1), {}
        case "mpich":
            mpiexec, environment = request.getfixturevalue("mpich")
            return (mpiexec, "-n", CORES + 1), environment
        case "slurm":
            job = "-n", CORES, "--gres=gpu:2", "--mem=1000"
            return (*request.getfixturevalue("slurm"), "salloc", "--quiet", *job), {}
    pytest.fail(f"add the launcher of the executor {name!r} here")


@pytest.fixture(params=EXECUTORS)
def launch(request, needs):
    """Starts a command under the executor's launcher, and ends what a failed test leaves."""
    launcher, environment = launcher_of(request.param, request, needs)
    started = []

    def launch(*words):
        started.append(start(*launcher, *words, CUDA_VISIBLE_DEVICES="0,1", **environment))
        return started[-1]

    launch.executor = request.param
    yield launch
    for process in started:
        if process.poll() is None:
            tree.send(with_descendants(process.pid), signal.SIGKILL)
            process.wait()


def campaign(study):
    return *STEER, *sweep(study, "--cores", CORES)


def with_descendants(pid):
    return [psutil.Process(pid), *tree.descendants(psutil.Process(pid))]


def workers_and_solvers(study):
    """Wait until both cores have a waiting run, and give the processes of those."""
    eventually(lambda: len(waiting(study)) == CORES)
    return [process for run in waiting(study) for process in with_descendants(run.owner.pid)]


def manager_among(processes, others):
    def is_steer(process):
        return tree.command_line(process)[: len(STEER)] == list(STEER)

    (manager,) = filter(is_steer, set(processes) - set(others))
    return manager


def test_executor_is_the_one_that_applies_under_its_launcher(launch):
    code = "from steer.campaign.executors import executor_here; print(executor_here().__name__)"

    said = output_of(launch(sys.executable, "-c", code))

    assert EXECUTORS[launch.executor].partition(":")[2] in said


@with_mpich_too
def test_each_point_runs_once_on_cores_of_its_own_and_may_start_its_own_ranks(
    launch, shell_study, needs
):
    needs("mpirun")
    command = "mpirun -n {{ cores }} printenv OMPI_COMM_WORLD_SIZE > size && " + GATED
    study = shell_study(command, "cores: 2 if a == 1 else 1", points="a\n1\n3\n4\n5\n")
    process = launch(*campaign(study))
    processes = workers_and_solvers(study)

    (study / "go").touch()

    assert output_of(process).count('{"runs"') == 1
    assert not any(map(tree.alive, processes))
    runs = Store(study).records()
    assert len(runs) == 4 and completed(study) == [1, 3, 4, 5]
    for run in runs:
        size = (study / "runs" / run.run / "work/size").read_text()
        assert size == ("2\n2\n" if run.parameters["a"] == 1 else "1\n")
        assert set(run.campaign.slots) <= set(range(CORES))
    for earlier, later in itertools.combinations(runs, 2):
        shared_a_core = set(earlier.campaign.slots) & set(later.campaign.slots)
        assert earlier.ended <= later.launched or not shared_a_core


def test_each_run_sees_only_its_own_gpus_and_waits_for_them(launch, shell_study):
    command = "echo ${CUDA_VISIBLE_DEVICES-all} > gpus; " + GATED
    study = shell_study(command, "gpus: a - 2", points="a\n2\n3\n3\n4\n")
    (study / "go").touch()

    output_of(launch(*campaign(study)))

    runs = Store(study).records()
    gpus = {run.run: seen_by(study, run, "gpus").replace(",", " ").split() for run in runs}
    assert completed(study) == [2, 3, 3, 4]
    for run in runs:
        assert len(gpus[run.run]) == run.parameters["a"] - 2 and set(gpus[run.run]) <= {"0", "1"}
    for one, other in overlapping(runs):
        assert set(gpus[one.run]).isdisjoint(gpus[other.run])


@with_mpich_too
def test_killed_worker_leaves_no_solver_and_loses_no_point(launch, shell_study):
    study = shell_study(GATED, points="a\n3\n4\n")
    process = launch(*campaign(study))
    processes = workers_and_solvers(study)
    worker, *its_solver = with_descendants(waiting(study)[0].owner.pid)

    worker.kill()

    eventually(lambda: not any(map(tree.alive, its_solver)))
    (study / "go").touch()
    process.communicate(timeout=60)
    eventually(lambda: not any(map(tree.alive, processes)))
    if process.returncode:  # a launcher may end the whole campaign with one worker
        output_of(launch(*campaign(study)))
    assert completed(study) == [3, 4]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_ended_manager_leaves_no_process_and_its_points_are_run_again(launch, shell_study, number):
    study = shell_study(GATED, points="a\n3\n4\n5\n")
    process = launch(*campaign(study))
    processes = workers_and_solvers(study)

    manager_among(with_descendants(process.pid), processes).send_signal(number)

    process.communicate(timeout=60)
    if number == signal.SIGTERM:
        assert process.returncode == 128 + number
    eventually(lambda: not any(map(tree.alive, processes)))
    (study / "go").touch()
    statuses = [run["status"] for run in runs_after(*sweep(study, "--cores", 1))]
    assert completed(study) == [3, 4, 5] and statuses.count("interrupted") == CORES


@pytest.mark.parametrize("launch", ["mpi", "slurm"], indirect=True)
def test_optimisation_that_was_killed_goes_on_with_the_best_design_so_far(launch, shell_study):
    study = shell_study(GATED.replace("{{ a }}", "{{ run[-1] }}"))  # all but two runs wait
    goal = "--maximize", "y", "--subject-to", "y < 5", "--sampler", "sobol"
    words = *STEER, "campaign", study, *goal, "--runs", 4, "--cores", CORES, "--json"
    process = launch(*words)
    eventually(lambda: len(list(study.glob("runs/*/journal"))) == 2 and len(completed(study)) == 2)
    workers = [psutil.Process(r.owner.pid) for r in Store(study).records()[2:]]

    manager_among(with_descendants(process.pid), workers).kill()

    process.communicate(timeout=60)
    eventually(lambda: not any(map(tree.alive, workers)))
    begun = sorted(record.parameters["a"] for record in Store(study).records())
    (study / "go").touch()
    said = output_of(launch(*words))
    best = json.loads(said[said.index('{"runs"') :].splitlines()[0])["best"]
    assert completed(study) == begun and len(Store(study).records()) == 4 + CORES
    assert best["final"]["y"]["value"] == max(a for a in begun if a < 5)
    assert best["run"] in ("run-0001", "run-0002")


def test_refused_campaign_says_why_once_and_leaves_no_worker_waiting(launch, shell_study):
    study = shell_study(points="b\n1\n")

    said = output_of(launch(*campaign(study)), code=2)

    assert said.count("there is no column 'a'") == 1 and not (study / "runs").exists()
