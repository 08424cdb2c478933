"""The Slurm job step behind a running srun: whether it has started, and how to signal it."""

import os
import re
import socket
import subprocess
from dataclasses import dataclass

import psutil

from steer.errors import SteerError


@dataclass(frozen=True)
class JobStep:
    """This is a step that has started."""

    name: str  # JOB.STEP
    started: float  # seconds since 1970


def slurm_says(*command: str) -> str:
    """Run one of Slurm's commands, and give its output, with times in seconds since 1970."""
    environment = os.environ | {"SLURM_TIME_FORMAT": "%s"}
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
    except OSError as error:
        raise SteerError(f"{command[0]} cannot be run: {error.strerror}") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())
        raise SteerError(f"`{' '.join(command)}` failed: {said}")
    return done.stdout


def step_of(srun: psutil.Process) -> JobStep | None:
    """Find the step that this srun has started. There is none while it waits in Slurm's queue."""
    host = re.escape(socket.gethostname().partition(".")[0])
    its = rf"StepId=(\S+) .*StartTime=(\d+) .* SrunHost:Pid={host}(?:\.\S+)?:{srun.pid}\b"
    for job in _jobs_of(srun):
        found = re.search(its, _steps_of(job))
        if found:
            return JobStep(found[1], float(found[2]))
    return None


def send(srun: psutil.Process, number: int) -> None:
    """Send a signal to the tasks of this srun, or raise why that cannot be done."""
    step = step_of(srun)
    if step is None:
        raise SteerError(f"Slurm lists no step of srun, process {srun.pid}")
    slurm_says("scancel", f"--signal={int(number)}", step.name)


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
