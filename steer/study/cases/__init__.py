"""Which runs are of the same case, and to which case a new run belongs.

`inputs` says what a record keeps of each input. `items` lines those up between runs, and
`differences` judges them. `former` does the same for the runs of steer 0.1, and `watched` for those
that steer did not launch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from steer.series import Point
from steer.study.cases import former
from steer.study.cases.differences import Comparison, compare_outside
from steer.study.cases.inputs import COMMAND, WORDS, Fingerprint
from steer.study.cases.items import RunInputs, StudyInputs, count_points
from steer.study.cases.watched import compare_any
from steer.study.record import Record

__all__ = ["WORDS", "Fingerprint", "Placement", "by_case", "phrase", "place"]

_LATEST = 40  # runs of a case, with which a new run is compared
_MOST_NAMED = 3  # inputs, in one message
_RUN_TEMPLATE = "the campaign's command or template"  # as a fingerprint and a message name it
# So many cases of one point each can turn out to be one case. Imported runs allow a stop at once,
# so it takes one more to gain those.
_CASES_TO_JOIN = 2
_CASES_TO_JOIN_WITH_IMPORTS = 3


@dataclass(frozen=True)
class Placement:
    """The case that a new run belongs to."""

    case: int
    change: str = ""  # how it differs from the most similar case that has more runs
    same_as: int | None = None  # another case, which this run shows to be the same one
    unexplained: str = ""  # what differs for the first time, and is only taken to follow the point


def by_case(records: Sequence[Record]) -> dict[int, list[Record]]:
    """Each case's runs in launch order; the case that ran last comes first."""
    merged_into: dict[int, int] = {}
    for record in records:
        if record.same_as is None:
            continue
        for case, target in merged_into.items():
            if target == record.same_as:
                merged_into[case] = record.case
        merged_into[record.same_as] = record.case
    groups: dict[int, list[Record]] = {}
    for record in records:
        groups.setdefault(merged_into.get(record.case, record.case), []).append(record)
    latest_first = sorted(groups, key=lambda case: -groups[case][-1].launched)
    return {case: groups[case] for case in latest_first}


def place(records: Sequence[Record], fingerprint: Fingerprint, point: Point) -> Placement:
    """The case that fits a new run best, or else a new one. `records` are in launch order."""
    groups = by_case(records)
    if not fingerprint or not groups:  # a solver that attaches from Python has no fingerprint
        return Placement(next(iter(groups), 1))
    compared = {case: _runs_to_compare(case, runs, point) for case, runs in groups.items()}
    study = StudyInputs(
        runs=[run for runs in compared.values() for run in runs],
        written={entry for record in records for entry in record.written},
    )
    new = RunInputs.of(point, fingerprint)
    comparisons = {
        case: _compare_with_case(groups[case], compared[case], new, fingerprint, study)
        for case in groups
    }

    fitting = [case for case in groups if not comparisons[case].changed]
    if fitting:
        best = min(fitting, key=lambda case: (comparisons[case].tolerated, -len(groups[case])))
        larger = [comparisons[case] for case in groups if len(groups[case]) > len(groups[best])]
        unexplained = phrase(comparisons[best].unexplained)
        return Placement(best, _smallest_change(larger), unexplained=unexplained)
    if _run_template(fingerprint) is None:
        joined = _cases_to_join(groups, compared, new, study)
        if joined:
            return Placement(joined[0], same_as=joined[-1])
    new_case = max(record.case for record in records) + 1
    return Placement(new_case, _smallest_change(list(comparisons.values())))


def phrase(changed: Sequence[str]) -> str:
    """The names of changed inputs, as a message gives them."""
    names = list(dict.fromkeys(changed))
    names.sort(key=lambda name: name in (COMMAND, _RUN_TEMPLATE))  # a file's name says more
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"{name} differs" for name in names[:_MOST_NAMED]) + more


def _smallest_change(comparisons: Sequence[Comparison]) -> str:
    """How the run differs from the most similar of the cases that it does not fit."""

    def size(changed: Sequence[str]) -> int:
        return len(set(changed) - {COMMAND}) or 1

    changes = [comparison.changed for comparison in comparisons if comparison.changed]
    return phrase(min(changes, key=size, default=()))


def _trusted(runs: Sequence[Record]) -> list[Record]:
    """The runs that show their case. One that failed or gave no rows may have been mistyped."""
    return [
        run
        for run in runs
        if run.fingerprint
        and run.status != "failed"
        and (run.start is not None or run.status == "running")
    ]


def _runs_to_compare(case: int, runs: Sequence[Record], point: Point) -> list[RunInputs]:
    """The case's latest runs, and those before them that are at this point or had --same-case."""
    usable = [run for run in _trusted(runs) if not former.is_former(run)]
    older = [run for run in usable[:-_LATEST] if run.same_case or run.parameters == point]
    return [
        RunInputs.of(
            run.parameters,
            run.fingerprint,
            written=None if run.status == "running" else run.written,
            same_case=run.same_case or run.case != case,
        )
        for run in [*older[-_LATEST:], *usable[-_LATEST:]]
    ]


def _run_template(fingerprint: Fingerprint) -> str | None:
    """The version of the campaign's run template that made the run, if a campaign did."""
    return fingerprint.get(_RUN_TEMPLATE + WORDS)


def _compare_with_case(
    records: Sequence[Record],
    runs: Sequence[RunInputs],
    new: RunInputs,
    fingerprint: Fingerprint,
    study: StudyInputs,
) -> Comparison:
    records = _trusted(records)
    template = _run_template(fingerprint)
    earlier_templates = {_run_template(record.fingerprint) for record in records} - {None}
    if template in earlier_templates:  # then only what lies outside the run's folder can differ
        return compare_outside(runs, new, study)
    # A case with nothing to compare fits any run, so any other that fits is a surer match.
    comparison = compare_any(runs, new, study) if runs else Comparison(tolerated=1)
    changed = list(comparison.changed)
    if len(runs) < 2 and not any(run.same_case for run in runs):
        former_records = list(filter(former.is_former, records))
        changed += former.changed(former_records, fingerprint, new.point)
        if former.is_another_solver(former_records, fingerprint):
            changed.append(COMMAND)
    if template and earlier_templates:
        return Comparison((*changed, _RUN_TEMPLATE))
    return replace(comparison, changed=tuple(changed))


def _cases_to_join(
    groups: Mapping[int, Sequence[Record]],
    compared: Mapping[int, Sequence[RunInputs]],
    new: RunInputs,
    study: StudyInputs,
) -> list[int]:
    """Cases of one point each, oldest first, whose differences turn out to follow the point.

    That is so when the new run has yet another version of the same inputs at yet another point.
    """
    single = [case for case in groups if count_points(compared[case]) == 1]
    latest = [record for case in single[:_CASES_TO_JOIN_WITH_IMPORTS] for record in groups[case]]
    has_imports = any(record.role == "imported" for record in latest)
    needed = _CASES_TO_JOIN_WITH_IMPORTS if has_imports else _CASES_TO_JOIN
    joined = sorted(single[:needed])
    pooled = [run for case in joined for run in compared[case]]
    if len(joined) < needed or count_points([*pooled, new]) <= needed:
        return []
    first, *others = (compared[case] for case in joined)
    if any(compare_any(first, runs[-1], study, lenient=True).changed for runs in others):
        return []
    return [] if compare_any(pooled, new, study).changed else joined
