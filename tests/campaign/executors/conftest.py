import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def mpich(tmp_path_factory):
    """MPICH's mpiexec, and the environment in which mpi4py loads its library.

    It is installed apart: beside steer, its mpirun would take the place of the solvers' own.
    """
    prefix = tmp_path_factory.mktemp("mpich")
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--ignore-installed"
    subprocess.run([*pip, "--prefix", prefix, "mpich"], check=True)
    return prefix / "bin/mpiexec", {"MPI4PY_LIBMPI": str(prefix / "lib/libmpi.so.12")}


@contextlib.contextmanager
def _cluster(script, *namespaces):
    """Runs a script of this folder in namespaces of its own. Gives its folder and process's id."""
    if os.geteuid():
        pytest.skip("a cluster of one's own needs root")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)  # munge insists
        words = "unshare", *namespaces, "bash", Path(__file__).with_name(script), folder
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline() == b"up\n"
            yield Path(folder), str(process.pid)
        assert process.returncode == 0


@pytest.fixture(scope="session")
def slurm(needs):
    """The words that run a command on the real Slurm that slurm.sh describes."""
    needs("slurmctld", "slurmd", "munged", "ip")
    with _cluster("slurm.sh", "--net") as (folder, pid):
        loopback = "OMPI_MCA_oob_tcp_if_include=lo"  # else Open MPI finds no interface there
        yield "nsenter", "--net", "-t", pid, "env", f"SLURM_CONF={folder}/slurm.conf", loopback


@pytest.fixture
def two_hosts(needs):
    """A program like ssh, which runs a shell line on the host alpha or beta of two_hosts.sh."""
    needs("ip")
    with _cluster("two_hosts.sh", "--net", "--uts", "--mount") as (folder, _):
        yield folder / "on"
