"""The Slurm job step behind a running srun: whether it has started, and how to signal its solver.

Run as a program on one of a step's nodes, this module signals the solver there.
"""

import contextlib
import os
import re
import socket
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from adapters.launch import names
from adapters.launch.programs import find_program, is_shell_script
from steer.errors import SteerError
from steer.running.process import tree

# These say what a whole job asked for, and a further srun would ask for the same again.
_SIZE_OF_JOB = re.compile(
    r"SLURM_(\w*NODES|NTASKS\w*|NPROCS|(CPUS|MEM|TRES)_PER_\w+|GPUS(_PER_\w+)?|(STEP_)?GRES)"
    r"|SRUN_CPUS_PER_TASK"
)
_BESIDE_A_STEP = "--overlap", "--mem=0", "--gres=none", "--mpi=none", "--cpu-bind=none", "--quiet"
_SIGNALLED = "signalled"  # what this program prints if it has found a solver


@dataclass(frozen=True)
class JobStep:
    """This is a step that has started."""

    name: str  # as scancel takes it, which for a job of an array is not by the job's number
    job: str
    started: float  # seconds since 1970
    nodes: str  # such as n[1-4]
    node_count: int


def without_size_of_job(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in environment.items() if not _SIZE_OF_JOB.fullmatch(name)}


def slurm_says(*command: str) -> str:
    """Run one of Slurm's commands, and give its output, with times in seconds since 1970."""
    environment = without_size_of_job(os.environ) | {"SLURM_TIME_FORMAT": "%s"}
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=environment
        )
    except OSError as error:
        raise SteerError(f"{command[0]} cannot be run: {error.strerror}") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())
        raise SteerError(f"`{' '.join(command)}` failed: {said}")
    return done.stdout


def step_of(srun: psutil.Process) -> JobStep | None:
    """Find the step that this srun has started. There is none while it waits in Slurm's queue."""
    host = re.escape(socket.gethostname().partition(".")[0])
    its = (
        r"StepId=(\S+) .*StartTime=(\d+) .* NodeList=(\S+) Nodes=(\d+) "
        rf".* SrunHost:Pid={host}(?:\.\S+)?:{srun.pid}\b"
    )
    for job in _jobs_of(srun):
        found = re.search(its, _steps_of(job))
        if found:
            name, started, nodes, node_count = found.groups()
            return JobStep(name, job, float(started), nodes, int(node_count))
    return None


def send(srun: psutil.Process, number: int, latest_rows: float) -> None:
    """Send a signal to the solver behind this srun, or raise why that cannot be done.

    A program that started after the time of the `latest_rows` is not the solver.
    """
    step = step_of(srun)
    if step is None:
        raise SteerError(f"Slurm lists no step of srun, process {srun.pid}")
    if not _runs_a_shell(srun):
        slurm_says("scancel", f"--signal={int(number)}", step.name)
        return
    # scancel would signal the shell too. Its death ends the step, and a solver that is saving.
    nodes = f"--nodelist={step.nodes}", f"--nodes={step.node_count}", f"--ntasks={step.node_count}"
    arguments = step.name.rpartition(".")[2], str(int(number)), str(latest_rows)
    program = sys.executable, "-P", "-m", __name__, *arguments
    said = slurm_says("srun", f"--jobid={step.job}", *_BESIDE_A_STEP, *nodes, *program)
    if _SIGNALLED not in said:
        raise SteerError(f"no solver was found in the job step {step.name}")


def _runs_a_shell(srun: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        found = (find_program(word, Path(srun.cwd())) for word in srun.cmdline()[1:])
        programs = filter(None, found)
        return any(names.ANY_SHELL.fullmatch(one.name) or is_shell_script(one) for one in programs)
    return False


def _steps_of(job: str) -> str:
    """With enable_stepmgr, a step is listed only for those who ask for its job."""
    try:
        return slurm_says("scontrol", "--oneliner", "show", "step", job)
    except SteerError as error:
        if str(error).endswith("not found"):  # the job has no steps
            return ""
        raise


def _jobs_of(srun: psutil.Process) -> list[str]:
    """The job that srun runs in or, if it made its own, the running jobs of its login session."""
    try:
        named = re.search(r" --jobid[ =](\d+)", " ".join(srun.cmdline()))
        job = named[1] if named else srun.environ().get("SLURM_JOB_ID")
        session = str(os.getsid(srun.pid))
    except (psutil.Error, OSError):
        raise SteerError(f"srun, process {srun.pid}, has ended") from None
    if job:
        return [job]
    fields = "--Format=JobID,AllocSID"
    lines = slurm_says("squeue", "--me", "--noheader", "--states=running", fields).splitlines()
    return [words[0] for words in map(str.split, lines) if words[1:] == [session]]


def _solvers_on_this_node(step: str, latest_rows: float) -> list[psutil.Process]:
    marks = {name: os.environ[name] for name in ("SLURM_JOB_ID", "SLURMD_NODENAME")}
    marks["SLURM_STEP_ID"] = step
    processes = [
        process
        for process in psutil.process_iter(["environ"])
        if marks.items() <= (process.info["environ"] or {}).items()
    ]
    return tree.topmost(one for one in tree.solvers(processes) if one.create_time() <= latest_rows)


if __name__ == "__main__":
    solvers = _solvers_on_this_node(sys.argv[1], latest_rows=float(sys.argv[3]))
    tree.send(solvers, int(sys.argv[2]))
    if solvers:
        print(_SIGNALLED)
