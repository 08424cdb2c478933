import fcntl
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("steer", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("steer")

os.environ.pop("PYTHONUNBUFFERED", None)  # it would hide buffering faults
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # else each of many processes compiles steer anew
os.environ.setdefault("WM_PROJECT_DIR", "/usr/share/openfoam")
os.environ.update(
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_rmaps_base_oversubscribe="1",
    OMPI_MCA_pml="ob1",  # Open MPI then starts much sooner
    OMPI_MCA_mpi_yield_when_idle="1",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)


# Each worker takes a file at a time. These come first, so that none of them is left to run alone.
SLOWEST_FILES = (
    "test_risk.py",
    "test_installing.py",
    "test_stopping.py",
    "test_commands.py",
    "test_examples.py",
    "test_every_executor.py",
    "test_slurm.py",
    "test_failing_safe.py",
    "test_page.py",
    "test_campaign.py",
    "test_fields.py",
    "test_first_runs.py",
    "test_world_model.py",
    "test_pace.py",
)


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


def _lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    """The folder of real solver files and finished runs."""
    folder = os.environ.get("STEER_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        _lacking("the test data folder named by STEER_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def needs():
    """Call with the programs that the test runs."""

    def check(*programs):
        for program in programs:
            if not shutil.which(program):
                _lacking(program)

    return check


def _device(name):
    import torch

    if name == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device(name)


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """A test that takes this runs on the CPU, and again on a GPU where there is one."""
    return _device(request.param)


@pytest.fixture(scope="session", params=[pytest.param("cuda", marks=pytest.mark.gpu)])
def gpu(request):
    return _device(request.param)


@pytest.fixture(scope="session")
def _toy_study(tmp_path_factory, worker_id):
    """The first worker that needs it trains it for all."""
    own = tmp_path_factory.getbasetemp()
    study = (own if worker_id == "master" else own.parent) / "toy-study"
    with study.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not study.exists():
            _train_toy(tmp_path_factory.mktemp("toy")).rename(study)
    return study


def _train_toy(folder):
    from scipy.stats import qmc

    from steer import Study
    from tests import support, toy_solver

    times = [toy_solver.END * row / toy_solver.ROWS for row in range(toy_solver.ROWS + 1)]
    runs = [
        support.made_run(
            number,
            {"power": power, "rate": rate},
            times,
            {"T": [toy_solver.temperature(power, rate, t) for t in times]},
            role="imported",
        )
        for number, (power, rate) in enumerate(
            [50, 0.2] + [50, 0.4] * qmc.Sobol(2, rng=0).random(32)
        )
    ]
    study = support.stored(folder, support.TOY_STUDY, runs)
    Study.open(study).train()
    return study


@pytest.fixture
def toy(_toy_study, tmp_path):
    """A trained study of the toy solver, with 32 imported runs."""
    return Path(shutil.copytree(_toy_study, tmp_path / "toy"))


@pytest.fixture
def work(tmp_path):
    """A solver's folder."""
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def live(work):
    """Starts steer commands in the background, and ends those that a failed test leaves."""
    from tests.support import Live

    started = []

    def start(words, folder=work, **environment):
        started.append(Live(words, folder, **environment))
        return started[-1]

    yield start
    for command in started:
        command.process.kill()
        command.process.wait()
