"""Which runs are of the same case.

A run's facts are the words and the numbers of its command and input files. Many differ from run
to run by design: seeds, names, values derived from the parameters. So a change is a new value for
a fact that the case's runs have so far agreed on.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from steer.series import Point
from steer.study.record import Record

AGREEING = 5  # runs, before a fact counts as part of the case
PROGRAMS = "programs"  # the fact that lists them
WORDS = "|words"  # ends the key of a text without its numbers
LOOSE = "~"  # ends the key of numbers that one run cannot vouch for: they may be derived

Facts = Mapping[str, str]


@dataclass(frozen=True)
class Placement:
    case: int
    change: str = ""  # how it differs from the study's latest established case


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


def place(records: Sequence[Record], facts: Facts, point: Point) -> Placement:
    """The case that a new run belongs to."""
    groups = by_case(records)
    if not facts:  # a Python solver shows none
        return Placement(next(iter(groups), 1))
    changes = {c: change(runs, facts, point) for c, runs in groups.items() if len(runs) >= AGREEING}
    for case, found in changes.items():
        if not found:
            return Placement(case)
    unused = max((record.case for record in records), default=0) + 1
    young = next((case for case in groups if case not in changes), unused)
    return Placement(young, next(iter(changes.values()), ""))


def change(runs: Sequence[Record], facts: Facts, point: Point) -> str:
    """What is new in `facts` beside these runs of one case, if anything."""
    # A launch that failed or gave no rows may have been mistyped, and vouches for nothing.
    live = [
        r
        for r in runs
        if r.facts and r.status != "failed" and (r.start is not None or r.status == "running")
    ]
    imported = sum(run.role == "imported" for run in runs)
    programs = set(facts[PROGRAMS].split())
    known = [set(run.facts[PROGRAMS].split()) for run in live]
    # More or fewer programs around the same solver are no change.
    same_solver = any(programs <= old or old <= programs for old in known)
    for key, value in facts.items():
        having = [run for run in live if key in run.facts]
        if not having or (key == PROGRAMS and same_solver):
            continue
        if _departs(having, key, value, point, imported):
            return "the solver is another" if key == PROGRAMS else f"{key.split('|')[0]} differs"
    return ""


def _departs(runs: list[Record], key: str, value: str, point: Point, imported: int) -> bool:
    """Items are compared by their place; * marks a parameter's value.

    Imported runs vouch for the first live one or, where numbers may be derived, the first two.
    """
    items = [value] if key == PROGRAMS else value.split()
    rows = [[run.facts[key]] if key == PROGRAMS else run.facts[key].split() for run in runs]
    alike = [(run, row) for run, row in zip(runs, rows, strict=True) if len(row) == len(items)]
    for index, item in enumerate(items if alike else ()):
        column = [(run, row[index].lstrip("*")) for run, row in alike]
        usual, count = Counter(old for _, old in column).most_common(1)[0]
        same = [run for run, old in column if old == item.lstrip("*")]
        accepted = 5 * len(same) >= len(alike) or any(run.vouched for run in same)
        a_parameter = item[0] == "*" and all(row[index][0] == "*" for _, row in alike)
        if accepted or a_parameter or 3 * count < 2 * len(alike):
            continue
        enough = count + imported >= AGREEING and count > key.endswith(LOOSE)
        if enough and not _explained([run for run, old in column if old == usual], key, point):
            return True
    return False


def _explained(runs: list[Record], key: str, point: Point) -> bool:
    """Whether a parameter that these runs all shared has changed, as in a nested sweep.

    Only a choice can change words.
    """
    if len(runs) < AGREEING and not key.endswith(LOOSE):
        return False
    wordy = key == PROGRAMS or key.endswith(WORDS)
    names = [name for name, value in point.items() if isinstance(value, str) or not wordy]
    values = {name: {run.parameters.get(name) for run in runs} for name in names}
    return any(len(seen) == 1 and point[name] not in seen for name, seen in values.items())
