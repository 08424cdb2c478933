"""A campaign from start to end, wherever it finds itself."""

import contextlib
import os
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from steer.campaign import plan as plans
from steer.campaign import slurm, view
from steer.campaign.agenda import Agenda
from steer.campaign.books import Books
from steer.campaign.conductor import Conductor
from steer.campaign.local import LocalCrew
from steer.campaign.messages import Crew
from steer.campaign.plan import Plan
from steer.campaign.recipe import Recipe
from steer.errors import SteerError
from steer.series import Point
from steer.study.lease import Lease
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store

_GO_ON = "Once that is mended, the same command runs every point that is missing"


def crew_here(study: Path, spec: Spec, cores: int | None) -> Crew:
    if slurm.in_allocation():
        return slurm.SlurmCrew(cores, Recipe(study, spec).calls_srun())
    return LocalCrew(cores or len(os.sched_getaffinity(0)))


def conduct(study: Path, spec: Spec, plan: Plan, crew: Crew) -> Conductor:
    study = study.absolute()
    Store(study).check_writable()
    with _sole_scheduler(study):
        books = Books(study, spec)
        conductor = Conductor(
            study, spec, books, Agenda(study, spec, plan, books, crew.hosts), crew
        )
        with view.showing() as show:
            conductor.conduct(show)
            show(conductor)
    return conductor


def shortfall(conductor: Conductor) -> str:
    """Why the campaign ended before it had done what was asked, if it did."""
    if conductor.trouble:  # it was told when it arose
        return f"the campaign ended early, for the reason above. {_GO_ON}"
    if conductor.signal:
        return (
            f"{conductor.signal.name} ended the campaign early; the same command goes on from here"
        )
    barren = [record for record in conductor.ended if record.status != "interrupted"]
    if not barren or not conductor.scheduler.hopeless:
        return ""
    last = barren[-1]
    return (
        f"{conductor.scheduler.failures} runs in a row gave no result, so no more are launched. "
        "Mend the "
        f"cause, and give the same command again. {last.run}: {last.reason}; see "
        f"{Path(last.folder).with_name('log')}\n{last.log_tail}".strip()
    )


def exit_code(conductor: Conductor) -> int:
    """A drain is an orderly end."""
    if conductor.signal == signal.SIGUSR1:
        return 1 if conductor.trouble else 0
    if conductor.signal:
        return 128 + conductor.signal
    return 1 if shortfall(conductor) else 0


def run_points(
    study: Path, spec: Spec, points: Sequence[Point], cores: int | None, to_the_end: bool
) -> list[Record]:
    sweep = plans.listed(spec, points)
    with contextlib.closing(crew_here(study, spec, cores)) as crew:
        conductor = conduct(study, spec, Plan(sweep, to_the_end=to_the_end), crew)
    if conductor.trouble:
        raise SteerError(f"{conductor.trouble}. {_GO_ON}")
    if conductor.signal:
        raise SteerError(shortfall(conductor))
    fresh = [record for record in conductor.ended if record.status != "interrupted"]
    found = plans.matched(spec, sweep, [*fresh, *conductor.agenda.finished(conductor.books)])
    if None in found:
        raise SteerError(shortfall(conductor))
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
