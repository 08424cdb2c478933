"""A campaign from start to end, wherever it finds itself."""

import contextlib
import os
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from steer.campaign import plan as plans
from steer.campaign import view
from steer.campaign.executors import slurm
from steer.campaign.executors.local import LocalExecutor
from steer.campaign.job_source import JobSource
from steer.campaign.manager import Manager
from steer.campaign.messages import Executor
from steer.campaign.plan import Plan
from steer.campaign.run_template import RunTemplate
from steer.campaign.study_cache import StudyCache
from steer.errors import SteerError
from steer.series import Point
from steer.study.lease import Lease
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store

_GO_ON = "Once that is mended, the same command runs every point that is missing"


def executor_here(study: Path, spec: Spec, cores: int | None) -> Executor:
    if slurm.in_allocation():
        return slurm.SlurmExecutor(cores, RunTemplate(study, spec).calls_srun())
    return LocalExecutor(cores or len(os.sched_getaffinity(0)))


def conduct(study: Path, spec: Spec, plan: Plan, executor: Executor) -> Manager:
    study = study.absolute()
    Store(study).check_writable()
    with _sole_scheduler(study):
        study_cache = StudyCache(study, spec)
        manager = Manager(
            study,
            spec,
            study_cache,
            JobSource(study, spec, plan, study_cache, executor.hosts),
            executor,
        )
        with view.showing() as show:
            manager.conduct(show)
            show(manager)
    return manager


def shortfall(manager: Manager) -> str:
    """Why the campaign ended before it had done what was asked, if it did."""
    if manager.trouble:  # it was told when it arose
        return f"the campaign ended early, for the reason above. {_GO_ON}"
    if manager.signal:
        return f"{manager.signal.name} ended the campaign early; the same command goes on from here"
    barren = [record for record in manager.ended if record.status != "interrupted"]
    if not barren or not manager.scheduler.hopeless:
        return ""
    last = barren[-1]
    return (
        f"{manager.scheduler.failures} runs in a row gave no result, so no more are launched. "
        "Mend the "
        f"cause, and give the same command again. {last.run}: {last.reason}; see "
        f"{Path(last.folder).with_name('log')}\n{last.log_tail}".strip()
    )


def exit_code(manager: Manager) -> int:
    """A drain is an orderly end."""
    if manager.signal == signal.SIGUSR1:
        return 1 if manager.trouble else 0
    if manager.signal:
        return 128 + manager.signal
    return 1 if shortfall(manager) else 0


def run_points(
    study: Path, spec: Spec, points: Sequence[Point], cores: int | None, to_the_end: bool
) -> list[Record]:
    sweep = plans.listed(spec, points)
    with contextlib.closing(executor_here(study, spec, cores)) as executor:
        manager = conduct(study, spec, Plan(sweep, to_the_end=to_the_end), executor)
    if manager.trouble:
        raise SteerError(f"{manager.trouble}. {_GO_ON}")
    if manager.signal:
        raise SteerError(shortfall(manager))
    fresh = [record for record in manager.ended if record.status != "interrupted"]
    found = plans.matched(spec, sweep, [*fresh, *manager.job_source.finished(manager.study_cache)])
    if None in found:
        raise SteerError(shortfall(manager))
    return list(filter(None, found))


@contextlib.contextmanager
def _sole_scheduler(study: Path) -> Iterator[None]:
    lease = Lease(study / ".campaign")
    if not lease.acquire():
        raise SteerError(
            f"{study} has a live campaign already; wait for it or end it. One that died on "
            "another host, or in another container, counts as live for 10 minutes"
        )
    try:
        yield
    finally:
        lease.release()
