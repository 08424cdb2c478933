import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters import Launch, all_conventions
from adapters.launch.cores import core_request


def request_of(line, folder):
    return core_request(Launch(folder, ("sh", "-c", line)), all_conventions().core_options)


@pytest.mark.parametrize(
    "line",
    [
        "srun -n8 solver",
        "srun --ntasks=8 solver",
        "srun -l --mpi pmix -J sh -n 8 solver",
        "srun -N2 --ntasks-per-node=4 solver",
        "srun -n2 -c4 solver",
        "srun --cpus-per-task 8 solver",
        "srun -n 8 sh -c 'cd case && solver'",
        "mpirun -np 8 sh -c 'solver > log'",
        "mpirun -np 8 ./run.sh",
        "N=8; timeout 1h mpiexec.hydra -genv A b -n $N solver | tee log",
        "mpirun --mca btl self,tcp --bind-to core -c 8 solver",
        "mpirun -np 8 solver -n 100 -c 3",
        "mpirun -n 6 fluid : -n 2 solid",
        "mpirun -n 2 --map-by slot:PE=4 solver",
        "mpirun -n 2 mesher && mpirun -n 8 solver",
        "export OMP_NUM_THREADS=4; mpirun -n 2 solver",
        "OMP_NUM_THREADS=8 solver",
        "mpirun $MPI_FLAGS -np 8 $SOLVER -n 100",
        "mpiexec --launcher sh -n 8 solver",
        "OMP_NUM_THREADS=8 mesher; mpirun -n 2 solver",
        "comsol batch -nn 2 -nnhost 2 -np 4",
        "aprun -n 4 -d 2 solver",
        "jsrun -n2 -a4 solver",
        "fluent 3ddp -g -t8 -i run.jou",
        "/ansys/bin/fluent 3d -t 8 -i run.jou",
        "mpirun -n 2 lmp -sf omp -pk omp 4 -in in.melt",
        "SU2_CFD -t 8 wing.cfg",
        "python parallel_computation.py -n 8 -f wing.cfg",
        "runParallel -np 8 simpleFoam",
        "gmx mdrun -ntmpi 2 -ntomp 4 -nsteps 100",
        "gmx mdrun -nt 8 -ntmpi 2",
        "mpirun -np 4 gmx_mpi mdrun -ntomp 2",
        "starccm+ -np 8 -batch wing.sim",
        "cfx5solve -def a.def -par-local -part 8",
        "abaqus job=a cpus=8 interactive",
    ],
)
def test_command_asks_for_eight_cores(line, tmp_path):
    (tmp_path / "run.sh").write_text("solver -n 100\n")

    assert request_of(line, tmp_path).cores == 8


@pytest.mark.parametrize(
    "line",
    [
        "solver -n 8 -np 8 -t8",
        "echo mpirun -n 8 solver",
        "srun solver -n 8",
        "srun -l solver -n 8",
        "mpirun --oversubscribe solver -n 8",
        "mpirun --a-new-switch sleep -n 8",
        "mpirun -n $(nproc) solver",
        "OMP_NUM_THREADS=1 mpirun solver",
        "fluent 3d -tm8",
    ],
)
def test_other_numbers_are_no_cores(line, tmp_path):
    assert request_of(line, tmp_path).cores is None


WORDS = "srun mpirun jsrun fluent mdrun -n -np -c -N -t : = -n0 8 ² --mca --map-by sh x ''"


@given(st.lists(st.sampled_from(shlex.split(WORDS)), min_size=1, max_size=8))
def test_any_words_give_a_positive_count_or_none(tmp_path_factory, words):
    cores = request_of(shlex.join(words), tmp_path_factory.getbasetemp()).cores

    assert cores is None or cores > 0
