"""What a campaign is asked to do, and which of that the study has done already."""

import itertools
import logging
import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import adapters
from steer.campaign.scheduler import FIRST_FAILURES
from steer.campaign.shell import plain
from steer.errors import SteerError
from steer.series import Point
from steer.study import answers, cases, points
from steer.study.atomic import replacing
from steer.study.record import Record
from steer.study.spec import Spec

MOST_POINTS = 1_000_000
_NAME = re.compile(r"\w[\w .+=,@%\x80-\U0010ffff-]*")

log = logging.getLogger("steer")

Sampler = Literal["adaptive", "sobol"]
Key = tuple[float | str | None, ...]


@dataclass(frozen=True)
class PointRequest:
    point: Point
    name: str | None = None
    repeat: int = 0  # how many before it are at the same point
    given_seed: int | None = None

    @property
    def seed(self) -> int:
        """The same in every attempt at it, and within what LAMMPS takes."""
        if self.given_seed is not None:
            return self.given_seed
        text = repr((sorted(self.point.items()), self.repeat))
        return 1 + zlib.crc32(text.encode()) % 900_000_000


@dataclass(frozen=True)
class Plan:
    sweep: Sequence[PointRequest] | None = None  # None explores
    runs: int | None = None
    budget: float | None = None  # core seconds
    sampler: Sampler = "adaptive"
    server: str | None = None
    same_case: bool = False
    retry_failed: bool = False
    to_the_end: bool = False


def key(spec: Spec, point: Point) -> Key:
    return tuple(point.get(name) for name in spec.parameters)


def listed(spec: Spec, given: Sequence[Point], names: Sequence[str] = ()) -> list[PointRequest]:
    seen: Counter[Key] = Counter()
    sweep = []
    for row, point in enumerate(given):
        sweep.append(PointRequest(point, names[row] if names else None, seen[key(spec, point)]))
        seen[key(spec, point)] += 1
    return sweep


def read_points(spec: Spec, path: Path) -> list[PointRequest]:
    sheet = adapters.read_sheet(path)
    names = sheet.text("run") if sheet.has("run") and "run" not in spec.parameters else []
    for name, count in Counter(names).items():
        if count > 1 or not _NAME.fullmatch(name) or len(name.encode()) > 200:
            fault = "is there twice" if count > 1 and name else "cannot be a folder's name"
            raise SteerError(f"{path}: the run {name!r} {fault}; use letters, digits and _ . + -")
    if not 0 < len(given := points.of_sheet(spec, sheet)) <= MOST_POINTS:
        raise SteerError(f"{path} has {len(given)} points; give from 1 to {MOST_POINTS:,}")
    for point in given:
        for name, value in point.items():
            if isinstance(value, str) and not (spec.parameters[name].admits(value) or plain(value)):
                raise SteerError(f"{path}: {value!r} is not among the choices of {name}; add it")
    used = {name.casefold() for name in ("run", "seed", *spec.parameters)}
    if unused := [column for column in sheet.columns if column.casefold() not in used]:
        log.info("%s: not parameters of study.yaml, and so not used: %s", path, ", ".join(unused))
    sweep = listed(spec, given, names)
    if not sheet.has("seed"):
        return sweep
    seeds = zip(sweep, sheet.numbers("seed").tolist(), strict=True)
    return [replace(wanted, given_seed=int(seed)) for wanted, seed in seeds]


def finished(
    spec: Spec, plan: Plan, records: Sequence[Record], recipes: Collection[str]
) -> list[Record]:
    """The runs that need no repeating: of these recipes or of none, and as study.yaml asks now."""
    ours = [r for r in records if r.status != "running" and r.status != "interrupted"]
    groups = cases.by_case([record for record in records if not record.campaign])
    latest = {record.run for record in next(iter(groups.values()), ())}
    ours = [r for r in ours if (r.campaign.recipe in recipes if r.campaign else r.run in latest)]
    again = _not_their_fault([record for record in ours if record.campaign])

    def counts(record: Record) -> bool:
        if None in key(spec, record.parameters) or record.shared:
            return False
        end = spec.end(record.parameters)
        if not record.fruitful:
            return bool(record.campaign) and not (plan.retry_failed or record.run in again)
        if not all(record.stored_as(name, column) for name, column in spec.columns.items()):
            return False
        if record.status == "stopped":
            wanted = record.end == end and not plan.to_the_end
            return wanted and answers.strict_enough(spec, record)
        return record.is_whole(end) or (bool(record.campaign) and record.end == end)

    return list(filter(counts, ours))


def _not_their_fault(records: Sequence[Record]) -> set[str]:
    """Failures whose cause was hardly in their points: all, or a long series before any row."""
    if not any(record.fruitful for record in records):
        return {record.run for record in records}
    found: set[str] = set()
    for rowless, group in itertools.groupby(records, lambda record: not record.share):
        series = {record.run for record in group}
        found = series if rowless and len(series) >= FIRST_FAILURES else set()
    return found


def matched(
    spec: Spec, sweep: Sequence[PointRequest], done: Iterable[Record]
) -> list[Record | None]:
    """For each point a run of its own, if there is one. Repeats differ by their seed."""
    at: dict[Key, list[Record]] = defaultdict(list)
    for record in sorted(done, key=lambda record: not record.fruitful):
        at[key(spec, record.parameters)].append(record)

    def take(wanted: PointRequest, seed: int | None) -> Record | None:
        runs = at[key(spec, wanted.point)]
        place = (n for n, r in enumerate(runs) if (r.campaign.seed if r.campaign else None) == seed)
        return None if (found := next(place, None)) is None else runs.pop(found)

    return [take(wanted, wanted.seed) or take(wanted, None) for wanted in sweep]


def shuffled(sweep: Sequence[PointRequest]) -> list[PointRequest]:
    """The runs so far are then a fair sample of those to come, as calibration needs."""
    return random.Random(0).sample(sweep, len(sweep))


def same_recipes(study: Path, recipe: str, records: Sequence[Record], same_case: bool) -> set[str]:
    """This one, and those that the user has said give the same results."""
    path = study / ".same-recipes"
    groups = [set(line.split()) for line in path.read_text().splitlines()] if path.exists() else []
    same = {recipe}.union(*(group for group in groups if recipe in group))
    latest = [record.campaign.recipe for record in records if record.campaign and record.fruitful]
    fresh = same_case and len(same) == 1  # saying it again, to resume, joins no further one
    if fresh and (other := next((one for one in reversed(latest) if one not in same), None)):
        same = same.union({other}, *(group for group in groups if other in group))
        lines = [group for group in groups if not group <= same] + [same]
        with replacing(path) as draft:
            draft.write_text("".join(" ".join(sorted(line)) + "\n" for line in lines))
    return same
