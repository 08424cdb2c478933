"""Many runs of one study: what to run, on which cores, and the processes that run it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steer.series import Point
    from steer.study.record import Record
    from steer.study.spec import Spec


def run_points(
    study: Path,
    spec: Spec,
    points: Sequence[Point],
    *,
    cores: int | None = None,
    to_the_end: bool = False,
) -> list[Record]:
    """A finished run for each point, failed ones included. Those that are lacking are run now."""
    from steer.campaign import conducting  # a worker imports this package, and needs none of it

    return conducting.run_points(study, spec, points, cores, to_the_end)
