from steer.campaign.executors import executor_here
from steer.campaign.executors.mpi import MpiExecutor
from tests.campaign.support import SIX, output_of, start, sweep
from tests.support import STEER


def test_launcher_of_another_library_is_refused(shell_study, needs, mpich):
    needs("mpiexec")
    study = shell_study(points=SIX)

    process = start(mpich[0], "-n", 2, *STEER, *sweep(study), MPI4PY_MPIABI="openmpi")

    assert "that library's own mpiexec" in output_of(process, code=2)
    assert not (study / "runs").exists()


def test_ranks_are_workers_only_for_a_command_that_can_run_as_copies(monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "3")

    assert executor_here() is MpiExecutor
    assert executor_here(allow_copies=False) is not MpiExecutor
