"""The environment that a campaign's solver starts in."""

import re
from collections.abc import Collection, Mapping

from steer.running.process import tree

# With these, a solver's own MPI takes itself for a part of steer's world.
_OF_MPI = re.compile(r"(OMPI_(?!ALLOW_RUN_AS_ROOT)|PMIX_|PMI_|PRTE_|HYDI_|HYDRA_|MPI_LOCAL).*")
_SHARING = {  # else every mpirun pins its ranks to the same first cores, or refuses to start
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
_RANKS = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def launched_ranks(environment: Mapping[str, str]) -> int:
    """How many copies of this process a launcher says that it started; 0 with no launcher."""
    return next((int(environment[name]) for name in _RANKS if name in environment), 0)


def for_solver(
    own: Mapping[str, str], programs: Collection[str], cores: int, own_steps: bool
) -> dict[str, str]:
    """`own_steps` is for a command that calls srun, within the campaign's allocation."""
    in_a_world = any(name in own for name in _RANKS[:2]) or launched_ranks(own) > 1
    kept = {name: text for name, text in own.items() if not (in_a_world and _OF_MPI.match(name))}
    if own_steps:
        each = {"SLURM_NTASKS": str(cores), "SLURM_NPROCS": str(cores), "SLURM_CPUS_PER_TASK": "1"}
        kept |= each | {"SLURM_EXACT": "1"}
        kept = {name: text for name, text in kept.items() if "NODES" not in name}
    else:
        kept = {name: text for name, text in kept.items() if not name.startswith("SLURM_")}
    ranks = any(map(tree.LAUNCHERS.fullmatch, programs))
    return _SHARING | {"OMP_NUM_THREADS": "1" if ranks else str(cores)} | kept
