"""What a campaign is asked to do, and which of that the study has done already."""

import itertools
import logging
import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import adapters
from steer.campaign.samplers import DEFAULT_SAMPLER
from steer.campaign.samplers.space import PointKey, point_key
from steer.campaign.scheduler import FIRST_FAILURES
from steer.campaign.shell import plain
from steer.errors import SteerError
from steer.series import Point
from steer.stopping.goal import Goal
from steer.study import answers, cases, points, today
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.writing import replacing

MOST_POINTS = 1_000_000
_LARGEST_SEED = 900_000_000  # that LAMMPS takes
_RUN_NAME = re.compile(r"\w[\w .+=,@%\x80-\U0010ffff-]*")
_LONGEST_NAME_BYTES = 200
_SAME_VERSIONS_FILE = ".same-recipes"  # a line for each group of versions of the run template

log = logging.getLogger("steer")


@dataclass(frozen=True)
class PointRequest:
    """This is a point that is to have a run of its own, such as a row of a sweep's table."""

    point: Point
    name: str | None = None  # for its run
    repeat: int = 0  # how many before it are at the same point
    given_seed: int | None = None

    @property
    def seed(self) -> int:
        """The seed of its run, which is the same in every attempt."""
        return self.seed_without(())

    def seed_without(self, parameters: Collection[str]) -> int:
        """The seed that its run had before the study had these parameters."""
        if self.given_seed is not None:
            return self.given_seed
        values = sorted(item for item in self.point.items() if item[0] not in parameters)
        text = repr((values, self.repeat))
        return 1 + zlib.crc32(text.encode()) % _LARGEST_SEED


@dataclass(frozen=True)
class Plan:
    """A plan is what the user asks of one campaign."""

    sweep: Sequence[PointRequest] | None = None  # None for an exploration
    runs: int | None = None  # in all, earlier campaigns' included
    budget: float | None = None  # core seconds, likewise
    sampler: str = DEFAULT_SAMPLER
    server: str | None = None
    same_case: bool = False
    retry_failed: bool = False
    to_the_end: bool = False
    goal: Goal | None = None
    skip: bool = False  # points whose answers are known without a run are left out
    held: Point = field(default_factory=dict)  # the parameters that an exploration does not vary

    def admits(self, point: Point) -> bool:
        """Whether the point has the values that are held."""
        return self.held.items() <= point.items()


def listed(spec: Spec, given: Sequence[Point], names: Sequence[str] = ()) -> list[PointRequest]:
    """Make a sweep of these points, with their repeats numbered."""
    seen: Counter[PointKey] = Counter()
    sweep = []
    for row, point in enumerate(given):
        key = point_key(spec, point)
        sweep.append(PointRequest(point, names[row] if names else None, seen[key]))
        seen[key] += 1
    return sweep


def shuffled(sweep: Sequence[PointRequest]) -> list[PointRequest]:
    """Shuffle, so that the runs so far are a fair sample of those to come, as calibration needs."""
    return random.Random(0).sample(sweep, len(sweep))


def read_points(spec: Spec, path: Path) -> list[PointRequest]:
    """Read a sweep from a table with a column for each parameter, and perhaps run and seed."""
    sheet = adapters.read_sheet(path)
    has_names = sheet.has("run") and "run" not in spec.parameters
    names = sheet.text("run") if has_names else []
    _check_names(names, path)
    given = [points.checked(spec, row) for row in points.of_sheet(spec, sheet)]
    _check_points(spec, given, path)
    used = {sheet.find(name) for name in ("run", "seed", *spec.parameters)}
    unused = [column for column in sheet.columns if column and column not in used]
    if unused:
        log.info("%s: not parameters of study.yaml, and so not used: %s", path, ", ".join(unused))
    sweep = listed(spec, given, names)
    if not sheet.has("seed"):
        return sweep
    seeds = zip(sweep, sheet.numbers("seed").tolist(), strict=True)
    return [replace(request, given_seed=int(seed)) for request, seed in seeds]


def _check_names(names: Sequence[str], path: Path) -> None:
    for name, count in Counter(names).items():
        if name and count > 1:
            fault = "is there twice"
        elif not _RUN_NAME.fullmatch(name) or len(name.encode()) > _LONGEST_NAME_BYTES:
            fault = "cannot be a folder's name"
        else:
            continue
        raise SteerError(f"{path}: the run {name!r} {fault}; use letters, digits and _ . + -")


def _check_points(spec: Spec, given: Sequence[Point], path: Path) -> None:
    if not 0 < len(given) <= MOST_POINTS:
        raise SteerError(f"{path} has {len(given)} points; give from 1 to {MOST_POINTS:,}")
    for point in given:
        for name, value in point.items():
            if isinstance(value, str) and not (spec.parameters[name].admits(value) or plain(value)):
                raise SteerError(f"{path}: {value!r} is not among the choices of {name}; add it")
    for name, parameter in spec.parameters.items():
        outside = [
            one[name] for one in given if parameter.range and not parameter.admits(one[name])
        ]
        if outside:
            log.warning(
                "%s: %s is outside its range in study.yaml in %d of the rows, such as %g. Their "
                "runs go to the end",
                path,
                name,
                len(outside),
                outside[0],
            )


def finished(
    spec: Spec, plan: Plan, records: Sequence[Record], versions: Collection[str]
) -> list[Record]:
    """List the runs whose points need no other run.

    They are the ended runs of these `versions` of the run template, and of the latest case outside
    campaigns, that give what study.yaml asks now. A campaign's failed runs count too, unless they
    are to be tried again. A pruned run counts only towards a goal that it has the answers for, and
    a skipped one only while points may be skipped.
    """
    by_case = cases.by_case([record for record in records if not record.campaign])
    of_latest_case = {record.run for record in next(iter(by_case.values()), ())}

    def is_ours(record: Record) -> bool:
        if record.campaign:
            return record.campaign.template_digest in versions
        return record.run in of_latest_case

    ended = [record for record in records if record.status not in ("running", "interrupted")]
    ours = list(filter(is_ours, ended))
    to_retry = _failed_whatever_their_points([record for record in ours if record.campaign])

    def counts(record: Record) -> bool:
        if None in point_key(spec, record.parameters) or record.shared:
            return False
        end = spec.end(record.parameters)
        if not record.has_result:
            is_retried = plan.retry_failed or record.run in to_retry
            return bool(record.campaign) and not is_retried
        if not today.suits(spec, record):
            return False
        has_same_end = record.end == end
        if record.status == "pruned":
            forecast = answers.today(spec, record, load=lambda: None)
            return plan.goal is not None and forecast.keys() >= set(plan.goal.quantities)
        if record.was_cut_short:
            is_allowed = plan.skip if record.status == "skipped" else not plan.to_the_end
            return has_same_end and is_allowed and answers.strict_enough(spec, record)
        return record.is_whole(end) or (bool(record.campaign) and has_same_end)

    return [record for record in ours if counts(record) and plan.admits(record.parameters)]


@dataclass(frozen=True)
class Finished:
    """These are runs whose points need no other run."""

    runs: Sequence[Record]
    are_all: bool = True  # if not, some that were listed before are left out


class NewlyFinished:
    """This lists the `finished` runs again and again, without going through them all each time."""

    def __init__(self, spec: Spec, plan: Plan, versions: Collection[str]) -> None:
        self._spec, self._plan, self._versions = spec, plan, versions
        self._known = 0  # records
        self._unsettled: list[str] = []  # the runs that may yet turn out to count, in launch order

    def next(self, records: dict[str, Record]) -> Callable[[], Finished]:
        """Give a function that lists them as they are now, and that a thread may call.

        `records` are all, by name and in launch order. They are only ever added to or replaced.
        """
        new = list(itertools.islice(reversed(records), len(records) - self._known))
        runs = [records[name] for name in (*self._unsettled, *reversed(new))]
        # A run from outside may change which case is the latest.
        are_all = not self._known or any(not r.campaign and r.status != "running" for r in runs)
        listed = list(records.values()) if are_all else runs
        # Whether a failure is tried again depends on the runs since the last one that went well.
        last_good = max((n for n, run in enumerate(runs) if self._went_well(run)), default=0)
        self._unsettled = [
            run.run
            for n, run in enumerate(runs)
            if run.status == "running" or (run.campaign and n >= last_good)
        ]
        self._known = len(records)
        return lambda: Finished(finished(self._spec, self._plan, listed, self._versions), are_all)

    def _went_well(self, record: Record) -> bool:
        is_ours = record.campaign and record.campaign.template_digest in self._versions
        return bool(is_ours and record.has_result and record.share and record.status != "skipped")


def _failed_whatever_their_points(records: Sequence[Record]) -> set[str]:
    """Name all runs if none gave a result, or else the latest ones if many in turn gave no row."""
    if not any(record.has_result for record in records):
        return {record.run for record in records}
    launched = (record for record in reversed(records) if record.status != "skipped")
    without_rows = itertools.takewhile(lambda record: not record.share, launched)
    names = {record.run for record in without_rows}
    return names if len(names) >= FIRST_FAILURES else set()


def matched(
    spec: Spec, sweep: Sequence[PointRequest], done: Iterable[Record]
) -> list[Record | None]:
    """Find each point a run of its own, or None. Repeats of a point are told apart by seed."""
    runs_at: dict[PointKey, list[Record]] = defaultdict(list)
    for record in sorted(done, key=lambda record: not record.has_result):
        runs_at[point_key(spec, record.parameters)].append(record)

    def take(request: PointRequest, of_campaign: bool) -> Record | None:
        """Remove and give a campaign's run with the request's seed, or one from outside."""
        runs = runs_at[point_key(spec, request.point)]
        for place, record in enumerate(runs):
            its_seed = record.campaign.seed if record.campaign else None
            if its_seed == (request.seed_without(record.assumed) if of_campaign else None):
                return runs.pop(place)
        return None

    return [
        take(request, of_campaign=True) or take(request, of_campaign=False) for request in sweep
    ]


def same_versions(
    study: Path, version: str, records: Sequence[Record], same_case: bool
) -> set[str]:
    """Name this version of the run template, and those that the user says give the same results.

    With `same_case`, the user says so of the latest other version that gave a result, and the study
    remembers it.
    """
    path = study / _SAME_VERSIONS_FILE
    lines = path.read_text().splitlines() if path.exists() else []
    groups = [set(line.split()) for line in lines]

    def group_of(name: str) -> set[str]:
        return {name}.union(*(group for group in groups if name in group))

    same = group_of(version)
    if not same_case or len(same) > 1:  # saying it again, to resume, joins no further version
        return same
    used = [
        record.campaign.template_digest
        for record in records
        if record.campaign and record.has_result
    ]
    latest_other = next((name for name in reversed(used) if name != version), None)
    if latest_other:
        same |= group_of(latest_other)
        groups = [group for group in groups if not group <= same] + [same]
        with replacing(path) as draft:
            draft.write_text("".join(" ".join(sorted(group)) + "\n" for group in groups))
    return same


def version_run_first(versions: Collection[str], records: Sequence[Record]) -> str | None:
    """Name the one of these `same_versions` that was run first. They all go by its name."""
    names = (record.campaign.template_digest for record in records if record.campaign)
    return next((name for name in names if name in versions), None)
