"""What a campaign is asked to do, and which of that the study has done already."""

import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import adapters
from steer.errors import SteerError
from steer.series import Point
from steer.study import points
from steer.study.atomic import replacing
from steer.study.record import Record
from steer.study.spec import Spec

MOST_POINTS = 1_000_000

Sampler = Literal["adaptive", "sobol"]
Key = tuple[float | str | None, ...]


@dataclass(frozen=True)
class Wanted:
    point: Point
    name: str | None = None
    repeat: int = 0  # how many before it are at the same point

    @property
    def seed(self) -> int:
        """The same in every attempt at it, and within what LAMMPS takes."""
        text = repr((sorted(self.point.items()), self.repeat))
        return 1 + zlib.crc32(text.encode()) % 900_000_000


@dataclass(frozen=True)
class Plan:
    sweep: Sequence[Wanted] | None = None  # None explores
    runs: int | None = None
    budget: float | None = None  # core seconds
    sampler: Sampler = "adaptive"
    server: str | None = None
    same_case: bool = False
    retry_failed: bool = False
    to_the_end: bool = False


def key(spec: Spec, point: Point) -> Key:
    return tuple(point.get(name) for name in spec.parameters)


def listed(spec: Spec, given: Sequence[Point], names: Sequence[str] = ()) -> list[Wanted]:
    seen: Counter[Key] = Counter()
    sweep = []
    for row, point in enumerate(given):
        sweep.append(Wanted(point, names[row] if names else None, seen[key(spec, point)]))
        seen[key(spec, point)] += 1
    return sweep


def read_points(spec: Spec, path: Path) -> list[Wanted]:
    sheet = adapters.read_sheet(path)
    names = sheet.text("run") if sheet.has("run") and "run" not in spec.parameters else []
    for name, count in Counter(names).items():
        if count > 1 or not re.fullmatch(r"[^./\0][^/\0]*", name) or len(name.encode()) > 200:
            fault = "is there twice" if count > 1 else "cannot be a folder's name"
            raise SteerError(f"{path}: the run {name!r} {fault}; give it another")
    if not 0 < len(given := points.of_sheet(spec, sheet)) <= MOST_POINTS:
        raise SteerError(f"{path} has {len(given)} points; give from 1 to {MOST_POINTS:,}")
    return listed(spec, given, names)


def finished(
    spec: Spec, plan: Plan, records: Sequence[Record], recipes: Collection[str]
) -> list[Record]:
    """The runs that need no repeating: of these recipes or of none, and as study.yaml asks now."""
    ours = [r for r in records if r.status != "running" and r.status != "interrupted"]
    ours = [r for r in ours if not r.campaign or r.campaign.recipe in recipes]
    # If nothing ever worked, the cause was hardly in the points.
    retry = plan.retry_failed or not any(record.campaign and record.fruitful for record in ours)

    def counts(record: Record) -> bool:
        if None in key(spec, record.parameters) or record.shared:
            return False
        end = spec.end(record.parameters)
        if not record.fruitful:
            return bool(record.campaign) and not retry
        if not all(record.stored_as(name, column) for name, column in spec.columns.items()):
            return False
        if record.status == "stopped":
            return record.end == end and not plan.to_the_end
        return record.is_whole(end) or (bool(record.campaign) and record.end == end)

    return list(filter(counts, ours))


def matched(spec: Spec, sweep: Sequence[Wanted], done: Iterable[Record]) -> list[Record | None]:
    """For each point a run of its own, if there is one. Repeats differ by their seed."""
    at: dict[Key, list[Record]] = defaultdict(list)
    for record in sorted(done, key=lambda record: not record.fruitful):
        at[key(spec, record.parameters)].append(record)

    def take(wanted: Wanted, seed: int | None) -> Record | None:
        runs = at[key(spec, wanted.point)]
        place = (n for n, r in enumerate(runs) if (r.campaign.seed if r.campaign else None) == seed)
        return None if (found := next(place, None)) is None else runs.pop(found)

    return [take(wanted, wanted.seed) or take(wanted, None) for wanted in sweep]


def shuffled(sweep: Sequence[Wanted]) -> list[Wanted]:
    """The runs so far are then a fair sample of those to come, as calibration needs."""
    return random.Random(0).sample(sweep, len(sweep))


def same_recipes(study: Path, recipe: str, records: Sequence[Record], vouched: bool) -> set[str]:
    """This one, and those that the user has said give the same results."""
    path = study / ".same-recipes"
    groups = [set(line.split()) for line in path.read_text().splitlines()] if path.exists() else []
    same = {recipe}.union(*(group for group in groups if recipe in group))
    latest = [record.campaign.recipe for record in records if record.campaign and record.fruitful]
    if vouched and (other := next((one for one in reversed(latest) if one not in same), None)):
        same = same.union({other}, *(group for group in groups if other in group))
        lines = [group for group in groups if not group <= same] + [same]
        with replacing(path) as draft:
            draft.write_text("".join(" ".join(sorted(line)) + "\n" for line in lines))
    return same
