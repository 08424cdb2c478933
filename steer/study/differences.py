"""The rule that tells a changed input from one that follows the parameters.

An input's words are one item, and each of its values is another. An item that has been the same
at different points must stay the same. One that has varied may vary, but not at a repeated point.
docs/cases.md gives the whole rule.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from steer.series import Point
from steer.study import inputs
from steer.study.inputs import Fingerprint, Input
from steer.study.spec import number

_SETTLED = 5  # points in a row with one value, after which an item that had varied must stay
_FEWEST_SEEDS = 3  # runs, to tell that an item is new in every run
_SEED = re.compile(r"\d{4,}")
_ROUND = re.compile(r"-?[0.]*\d0*(e.*)?")  # one significant digit
_MESHING = re.compile(r"mesh|\.geo$", re.IGNORECASE)  # the name of a mesher's input
_WORDS = -1  # the place of an input's words among its items
_ABSENT = "absent"

PointKey = tuple[tuple[str, float | str], ...]


def point_key(point: Point) -> PointKey:
    """A point in a form that can be put in a set."""
    return tuple(sorted(point.items()))


@dataclass(frozen=True)
class Sample:
    """One run, as far as the rule needs it."""

    point: Point
    key: PointKey
    inputs: Mapping[str, Input]
    written: Collection[str] | None  # as in its record; None until it has ended
    same_case: bool  # the user has said that it is of its case

    @classmethod
    def of(
        cls,
        point: Point,
        fingerprint: Fingerprint,
        written: Collection[str] | None = None,
        same_case: bool = False,
    ) -> "Sample":
        return cls(point, point_key(point), inputs.decoded(fingerprint), written, same_case)


@dataclass(frozen=True)
class Study:
    """What the runs of all cases have shown."""

    samples: Sequence[Sample]
    written: Collection[str]


@dataclass(frozen=True)
class Comparison:
    """How a new run stands to a case."""

    changed: tuple[str, ...] = ()  # the names of the inputs that make it another case
    doubts: int = 0  # differences that were let pass, though the case has not shown them before
    unexplained: tuple[str, ...] = ()  # the inputs with an item that has changed for the first time


@dataclass(frozen=True)
class _Item:
    """The words of one of the new run's inputs, or one of its values."""

    key: str
    place: int
    input: Input
    value: str


Column = list[tuple[Sample, str]]  # an item's value in each run, in launch order


@dataclass(frozen=True)
class _Signs:
    """How the parameters show in a new run's inputs."""

    holders: Mapping[str, set[str]]  # for each parameter, the inputs that hold its value
    derived: bool  # a setting that had been constant has changed


def compare(
    runs: Sequence[Sample], new: Sample, study: Study, guessing: bool = False
) -> Comparison:
    """`guessing` lets pass every difference that a parameter could possibly have made."""
    columns: list[tuple[_Item, Column]] = []
    doubts = 0
    for key in dict.fromkeys(key for run in (new, *runs) for key in run.inputs):
        if not _is_output(key, runs, new, study):
            columns += _columns(key, runs, new, study)
        elif _left_by(key, new, study.written):
            doubts += not any(_left_by(key, new, run.written or ()) for run in runs)
    changed, first_changes = [], []
    holders: dict[str, set[str]] = {}
    for item, column in columns:
        names = _parameters_in(item, [*column, (new, item.value)])
        if names:
            for name in names:
                holders.setdefault(name, set()).add(item.input.name)
            continue
        item, column = _as_vouched(item, column)
        if _departs(item, column, new.point):
            changed.append(item.input.name)
        elif all(value == column[0][1] != item.value for _, value in column):
            first_changes.append((item, column))
    signs = _Signs(holders, any(item.input.kind == "settings" for item, _ in first_changes))
    for item, column in first_changes:
        # Runs of other cases show just as well at which points the old value has held.
        held = [run for run in study.samples if _value(run, item) == column[0][1]]
        if not _may_follow(item, held or [column[0][0]], new.point, signs, guessing):
            changed.append(item.input.name)
    changed += _untrue(columns, new, signs)
    unexplained = tuple(item.input.name for item, _ in first_changes)
    return Comparison(tuple(changed), doubts + len(first_changes), unexplained)


def compare_outside(runs: Sequence[Sample], new: Sample, study: Study) -> Comparison:
    """Of the files outside the run's folder only, which a campaign does not fill in."""
    written = set(map(inputs.written_key, study.written))
    outputs_known = any(run.written is not None for run in runs)
    changed = []
    for key, one in new.inputs.items():
        may_be_output = key in written or not (outputs_known or one.kind in ("script", "program"))
        earlier = (run.inputs[key] for run in runs if key in run.inputs)
        versions = {(old.words, old.values) for old in earlier if old.name == one.name}
        if one.outside and versions and not may_be_output:
            changed += [one.name] * ((one.words, one.values) not in versions)
    return Comparison(tuple(changed))


def _left_by(key: str, run: Sample, written: Collection[str]) -> bool:
    """Whether what this run found there is what an earlier run wrote."""
    return key in run.inputs and inputs.written_entry(key, run.inputs[key].digest) in written


def _is_output(key: str, runs: Sequence[Sample], new: Sample, study: Study) -> bool:
    """Whether a file is the runs' own work, and says nothing of the case.

    A file that runs alter in place, as renumberMesh does a mesh, is an input wherever it is not
    what a run left.
    """
    ended = [run for run in runs if run.written is not None]
    writers = [run for run in ended if _wrote(key, run)]
    if key not in new.inputs or key.startswith(inputs.PATH_NAME):
        return bool(writers)
    if _left_by(key, new, study.written):
        return bool(writers) or not ended
    made = new.inputs[key].outside or any(key not in run.inputs for run in writers)
    return made and 0 < len(writers) == len(ended)


def _wrote(key: str, run: Sample) -> bool:
    return any(inputs.written_key(entry) == key for entry in run.written or ())


def _replaced_a_leftover(key: str, run: Sample, study: Study) -> bool:
    """Whether the run found an earlier run's file there and wrote another, or may yet do so."""
    if not _left_by(key, run, study.written):
        return False
    return run.written is None or (_wrote(key, run) and not _left_by(key, run, run.written))


def _value(run: Sample, item: _Item) -> str | None:
    """None where the run has nothing to compare: values go by their place among equal words."""
    one = run.inputs.get(item.key)
    if one is None:
        return _ABSENT if item.place == _WORDS and not item.input.optional else None
    if item.place == _WORDS:
        return one.words
    values = one.values.split() if one.words == item.input.words else []
    return values[item.place] if item.place < len(values) else None


def _columns(
    key: str, runs: Sequence[Sample], new: Sample, study: Study
) -> Iterator[tuple[_Item, Column]]:
    """Each item of an input with its earlier values, unless nothing can be learned from it."""
    one = new.inputs.get(key) or next(run.inputs[key] for run in runs if key in run.inputs)
    if key not in new.inputs and one.optional:
        return
    original = [run for run in runs if not _replaced_a_leftover(key, run, study)]
    words = _Item(key, _WORDS, one, one.words if key in new.inputs else _ABSENT)
    column = [(run, value) for run in original if (value := _value(run, words)) is not None]
    if not original:  # every run found an earlier run's file there, and this one does not
        column = [(runs[-1], runs[-1].inputs[key].digest)]
    if column:
        yield words, column
    if key not in new.inputs:
        return
    rows = [
        (run, run.inputs[key].values.split())
        for run in original
        if key in run.inputs and run.inputs[key].words == one.words
    ]
    for place, value in enumerate(one.values.split()):
        column = [(run, row[place]) for run, row in rows if place < len(row)]
        item = _Item(key, place, one, value)
        if column and (any(old != value for _, old in column) or _parameters_in(item, column)):
            yield item, column


def _is_value(text: str, value: float | str | None) -> bool:
    """Whether the text spells a parameter's value, to four digits or more."""
    given, wanted = number(text), number(value)
    if given is None or wanted is None:
        return text == inputs.choice_value(str(value))
    return abs(given - wanted) <= 1e-5 * abs(wanted) or given in (
        float(f"{wanted:.{digits}g}") for digits in (4, 5)
    )


def _parameters_in(item: _Item, column: Column) -> list[str]:
    """The parameters whose value the item has had in every one of these runs."""
    return [
        name
        for name in (column[-1][0].point if item.place != _WORDS else ())
        if all(_is_value(value, run.point.get(name)) for run, value in reversed(column))
    ]


def _untrue(columns: Sequence[tuple[_Item, Column]], new: Sample, signs: _Signs) -> Iterator[str]:
    """The inputs that have always held a parameter's value, and do not hold this run's.

    While the parameter has had only one value, an equal number may be chance. It is taken for that
    if the new value shows in another place, or if it is round and a derived value has changed.
    """
    for item, column in columns:
        names = _parameters_in(item, column)
        if not names or any(_is_value(item.value, new.point.get(name)) for name in names):
            continue
        shows_elsewhere = all(name in signs.holders for name in names)
        if len({value for _, value in column}) > 1:
            excused = shows_elsewhere and bool(_moved(item, [run for run, _ in column], new.point))
        else:
            by_chance = item.key != inputs.COMMAND and bool(_ROUND.fullmatch(item.value))
            derived = signs.derived or all(_has_effect(name, columns, new) for name in names)
            excused = shows_elsewhere or (by_chance and derived)
        if not excused:
            yield item.input.name


def _has_effect(name: str, columns: Sequence[tuple[_Item, Column]], new: Sample) -> bool:
    """Whether a setting differs from that of a run whose point differs in this parameter only."""
    return any(
        value != item.value and {**run.point, name: new.point.get(name)} == new.point
        for item, column in columns
        if item.input.kind == "settings" and not _is_seed_or_name(item, [old for _, old in column])
        for run, value in column
    )


def _as_vouched(item: _Item, column: Column) -> tuple[_Item, Column]:
    """Where the user has said that a new value changes nothing, it counts as the old one."""
    same: dict[str, str] = {}
    result: Column = []
    for run, value in column:
        if run.same_case and result and value not in same:
            constant = all(old == result[-1][1] for _, old in result)
            if constant or _departs(replace(item, value=value), result, run.point):
                same[value] = result[-1][1]
        result.append((run, same.get(value, value)))
    return replace(item, value=same.get(item.value, item.value)), result


def _moved(item: _Item, runs: Sequence[Sample], point: Point, any_kind: bool = False) -> list[str]:
    """The parameters that these runs all shared and that now differ. Only choices change words."""
    return [
        name
        for name, value in point.items()
        if (isinstance(value, str) or item.place != _WORDS or any_kind)
        and len(seen := {run.point.get(name, value) for run in runs}) == 1
        and value not in seen
    ]


def _departs(item: _Item, column: Column, point: Point) -> bool:
    """Whether an item that has varied now has a value that the point does not account for."""
    values = [value for _, value in column]
    if len(set(values)) == 1 or _is_seed_or_name(item, values):
        return False
    key = point_key(point)
    here = [value for run, value in column if run.key == key]
    if here:
        return item.value not in here
    if item.place == _WORDS and len({*values, item.value}) <= len(values):
        choices = {name: value for name, value in point.items() if isinstance(value, str)}
        alike = [value for run, value in column if choices.items() <= run.point.items()]
        if alike and item.value not in alike:
            return True
    if len({run.key for run, _ in column}) == 2 and item.value in values:
        return _was_edited(item, column, point)
    sharing = (
        [(run, old) for run, old in column if run.point.get(name) == value]
        for name, value in point.items()
    )
    return any(_unsettles(item, some, point) for some in (column, *sharing) if some)


def _is_seed_or_name(item: _Item, values: Sequence[str]) -> bool:
    """Whether it is a word or a long whole number that is new in every run."""
    looks_so = item.place == _WORDS or all(map(_SEED.fullmatch, values))
    return looks_so and _FEWEST_SEEDS <= len(values) < len({*values, item.value})


def _was_edited(item: _Item, column: Column, point: Point) -> bool:
    """Whether a third point, with the value of one of two, shows that no parameter parted them."""
    equal = [run for run, value in column if value == item.value]
    other = next(run for run, value in column if value != item.value)
    return not any(
        all(run.point.get(name) == value != other.point.get(name) for run in equal)
        for name, value in point.items()
    )


def _unsettles(item: _Item, column: Column, point: Point) -> bool:
    """Whether the latest runs agree on another value, and no parameter that they shared moved."""
    last, agreeing = column[-1][1], []
    for run, value in reversed(column):
        if value != last:
            break
        agreeing.append(run)
    settled = len({run.key for run in agreeing}) >= _SETTLED
    return settled and item.value != last and not _moved(item, agreeing, point)


def _may_follow(
    item: _Item, held: Sequence[Sample], point: Point, signs: _Signs, guessing: bool
) -> bool:
    """Whether an item's first change is put down to parameters that move for the first time.

    `held` are the runs that had its old value.
    """
    kind, moved = item.input.kind, _moved(item, held, point, guessing)
    if not moved or kind == "program" or (kind == "script" and item.place == _WORDS):
        return False
    holders = {holder for name in moved for holder in signs.holders.get(name, ())}
    if guessing or kind == "settings" or item.input.name in holders:
        return True
    if kind == "script":
        return False
    nested = len({run.key for run in held}) > 1
    if nested or (kind == "mesh" and any(map(_MESHING.search, holders))):
        return True
    # A parameter that shows nowhere else must have reached the solver by this file.
    unseen = (name for name in moved if name not in signs.holders)
    return any(isinstance(point[name], str) or not signs.derived for name in unseen)
