"""Which runs are of the same case, and to which case a new run belongs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from steer.series import Point
from steer.study import former_facts
from steer.study.differences import Comparison, Sample, Study, compare, compare_outside, point_key
from steer.study.inputs import COMMAND, WORDS, Fingerprint
from steer.study.record import Record

__all__ = ["WORDS", "Fingerprint", "Placement", "by_case", "phrase", "place"]

_LATEST = 40  # runs of a case, with which a new run is compared
_MOST_NAMED = 3  # inputs, in one message
_RECIPE = "the campaign's command or template"


@dataclass(frozen=True)
class Placement:
    """The case that a new run belongs to."""

    case: int
    change: str = ""  # how it differs from the most similar case that has more runs
    same_as: int | None = None  # another case, which this run shows to be the same one
    unexplained: str = ""  # what differs for the first time, and is only taken to follow the point


def by_case(records: Sequence[Record]) -> dict[int, list[Record]]:
    """Each case's runs in launch order; the case that ran last comes first."""
    merged: dict[int, int] = {}
    for record in records:
        if record.same_as is not None:
            merged = {
                old: record.case if new == record.same_as else new for old, new in merged.items()
            }
            merged[record.same_as] = record.case
    groups: dict[int, list[Record]] = {}
    for record in records:
        groups.setdefault(merged.get(record.case, record.case), []).append(record)
    return dict(sorted(groups.items(), key=lambda group: -group[1][-1].launched))


def place(records: Sequence[Record], fingerprint: Fingerprint, point: Point) -> Placement:
    """The case that fits a new run best, or else a new one. `records` are in launch order."""
    groups = by_case(records)
    if not fingerprint or not groups:  # a Python solver shows no facts
        return Placement(next(iter(groups), 1))
    samples = {case: _samples(case, runs, point) for case, runs in groups.items()}
    study = Study(
        [sample for some in samples.values() for sample in some],
        {entry for record in records for entry in record.written},
    )
    new = Sample.of(point, fingerprint)
    found = {
        case: _compared(groups[case], samples[case], new, fingerprint, study) for case in groups
    }

    def change(fewest_runs: int) -> str:
        """How the run differs from the most similar case among those of at least that size."""
        others = [
            found[case].changed
            for case in groups
            if found[case].changed and len(groups[case]) >= fewest_runs
        ]
        return phrase(min(others, key=lambda names: len({*names} - {COMMAND}) or 1, default=()))

    fitting = [case for case in groups if not found[case].changed]
    if fitting:
        best = min(fitting, key=lambda case: (found[case].doubts, -len(groups[case])))
        unexplained = phrase(found[best].unexplained)
        return Placement(best, change(len(groups[best]) + 1), unexplained=unexplained)
    if _recipe(fingerprint) is None and (series := _series(groups, samples, new, study)):
        return Placement(series[0], same_as=series[-1])
    return Placement(max(record.case for record in records) + 1, change(1))


def _vouching(runs: Sequence[Record]) -> list[Record]:
    """A launch that failed or gave no rows may have been mistyped, and vouches for nothing."""
    return [
        run
        for run in runs
        if run.fingerprint
        and run.status != "failed"
        and (run.start is not None or run.status == "running")
    ]


def _samples(case: int, runs: Sequence[Record], point: Point) -> list[Sample]:
    """The case's latest runs, and those before them that are vouched for or at this point."""
    live = [run for run in _vouching(runs) if COMMAND in run.fingerprint]
    earlier = [run for run in live[:-_LATEST] if run.same_case or run.parameters == point]
    return [
        Sample.of(
            run.parameters,
            run.fingerprint,
            written=None if run.status == "running" else run.written,
            same_case=run.same_case or run.case != case,
        )
        for run in [*earlier[-_LATEST:], *live[-_LATEST:]]
    ]


def _recipe(fingerprint: Fingerprint) -> str | None:
    return fingerprint.get(_RECIPE + WORDS)


def _compared(
    runs: Sequence[Record],
    samples: Sequence[Sample],
    new: Sample,
    fingerprint: Fingerprint,
    study: Study,
) -> Comparison:
    """Runs of one campaign recipe can differ only in what lies outside their folders."""
    runs = _vouching(runs)
    recipe, recipes = _recipe(fingerprint), {_recipe(run.fingerprint) for run in runs} - {None}
    if recipe in recipes:
        return compare_outside(samples, new, study)
    # A case with nothing to compare fits any run, so any other that fits is a surer match.
    found = compare(samples, new, study) if samples else Comparison(doubts=1)
    if len(samples) < 2 and not any(sample.same_case for sample in samples):
        former = [run for run in runs if COMMAND not in run.fingerprint]
        changed = former_facts.changed(former, fingerprint, new.point)
        is_another = former_facts.is_another_solver(former, fingerprint)
        found = replace(found, changed=(*found.changed, *changed, *[COMMAND] * is_another))
    return Comparison((*found.changed, _RECIPE)) if recipe and recipes else found


def _series(
    groups: dict[int, list[Record]], samples: dict[int, list[Sample]], new: Sample, study: Study
) -> list[int]:
    """Cases of one point each, oldest first, whose differences turn out to follow the point.

    That is so when the new run has yet another version of the same inputs at yet another point.
    Imported runs allow a stop at once, so a series that would gain them must be one longer.
    """
    single = [case for case in groups if len({sample.key for sample in samples[case]}) == 1]
    for length in (3, 2):
        series = sorted(single[:length])
        if len(series) < length:
            continue
        imports = any(run.role == "imported" for case in single[:3] for run in groups[case])
        pooled = [sample for case in series for sample in samples[case]]
        points = {sample.key for sample in pooled} | {point_key(new.point)}
        if imports != (length == 3) or len(points) <= length:
            continue
        first, *others = (samples[case] for case in series)
        alike = not any(compare(first, some[-1], study, guessing=True).changed for some in others)
        if alike and not compare(pooled, new, study).changed:
            return series
    return []


def phrase(changed: Sequence[str]) -> str:
    """The names of changed inputs, as a message gives them."""
    names = list(dict.fromkeys(changed))
    names.sort(key=lambda name: name in (COMMAND, _RECIPE))  # a file's name says more
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"{name} differs" for name in names[:_MOST_NAMED]) + more
