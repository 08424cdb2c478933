"""Many runs of one study: what to run, on which cores, and the processes that run it.

Every worker and every steer command imports this package, so its functions import what they need
only when they are called.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from steer.errors import SteerError

if TYPE_CHECKING:
    from steer.campaign.executors import Executor
    from steer.campaign.manager import Manager
    from steer.campaign.plan import Plan
    from steer.series import Point
    from steer.study.record import Record
    from steer.study.spec import Spec


def run_campaign(study: Path, spec: Spec, plan: Plan, executor: Executor) -> Manager:
    """Run a campaign to its end, and give its manager, which knows how it went."""
    from steer.campaign.manager import Manager
    from steer.campaign.view import CampaignView
    from steer.study.store import Store

    study = study.absolute()
    Store(study).check_writable()
    with _only_campaign_of(study):
        manager = Manager(study, spec, plan, executor)
        with CampaignView(manager) as view:
            manager.run(view.update)
            view.update()
    return manager


def run_points(
    study: Path,
    spec: Spec,
    points: Sequence[Point],
    *,
    cores: int | None = None,
    to_the_end: bool = False,
) -> list[Record]:
    """Give a finished run for each point, failed ones included. Missing ones are run now."""
    from steer.campaign import plan as plans
    from steer.campaign.executors import executor_here
    from steer.campaign.manager import HOW_TO_GO_ON

    sweep = plans.listed(spec, points)
    kind = executor_here(allow_copies=False)
    with contextlib.closing(kind(cores)) as executor:
        manager = run_campaign(study, spec, plans.Plan(sweep, to_the_end=to_the_end), executor)
    if manager.fault:
        raise SteerError(f"{manager.fault}. {HOW_TO_GO_ON}")
    runs = plans.matched(spec, sweep, [*manager.finished_runs, *manager.job_source.done()])
    if manager.signal or None in runs:
        raise SteerError(manager.why_ended_early)
    return [run for run in runs if run]


@contextlib.contextmanager
def _only_campaign_of(study: Path) -> Iterator[None]:
    from steer.study.owner import Lease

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
