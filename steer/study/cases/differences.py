"""The rule that tells an edited input from one that follows the parameters.

Each item of the new run (see `items`) falls under one of three rules. docs/cases.md gives them with
their exceptions.

1. An item that has been constant must stay so, unless a parameter moves for the first time.
2. An item that has varied may vary, but not at a repeated point.
3. An item that has always held a parameter's value must hold this run's.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from steer.series import Point
from steer.study.cases import inputs
from steer.study.cases.items import (
    Item,
    RunInputs,
    StudyInputs,
    count_points,
    is_output,
    items_of,
    spells,
)

_SETTLED = 5  # points in a row with one value, after which an item that had varied must stay
_FEWEST_SEEDS = 3  # runs, to tell that an item is new in every run
_SEED = re.compile(r"\d{4,}")
_ROUND = re.compile(r"-?[0.]*\d0*(e.*)?")  # one significant digit
_MESHER_INPUT = re.compile(r"mesh|\.geo$", re.IGNORECASE)  # in a file's name


@dataclass(frozen=True)
class Comparison:
    """How a new run differs from the runs of one case."""

    changed: tuple[str, ...] = ()  # the names of the inputs that make it another case
    tolerated: int = 0  # differences that were let pass, though the case has not shown them before
    unexplained: tuple[str, ...] = ()  # the inputs with an item that has changed for the first time


@dataclass(frozen=True)
class _ParameterTraces:
    """Where the parameters show in the new run's inputs."""

    holders: Mapping[str, set[str]]  # for each parameter that shows, the inputs that hold its value
    setting_changed: bool  # a constant setting has changed, and may be derived from a parameter


def compare(
    runs: Sequence[RunInputs], new: RunInputs, study: StudyInputs, lenient: bool = False
) -> Comparison:
    """Compares a new run with the runs of one case.

    `lenient` lets pass every difference that a parameter could possibly have made.
    """
    items, foreign_leftovers = _items_to_compare(runs, new, study)
    holders: dict[str, set[str]] = defaultdict(set)
    changed: list[str] = []
    first_changes: list[Item] = []
    for item in items:
        parameters = item.parameters_held_always(new)
        for name in parameters:
            holders[name].add(item.input.name)
        if parameters:
            continue
        item = _with_same_case_applied(item)
        if item.has_varied:
            if _breaks_its_pattern(item, new):  # rule 2
                changed.append(item.input.name)
        elif item.value != item.earlier_values[0]:
            first_changes.append(item)

    setting_changed = any(item.input.kind == "settings" for item in first_changes)
    traces = _ParameterTraces(dict(holders), setting_changed)
    for item in first_changes:
        if not _may_follow_parameter(item, new.point, study, traces, lenient):  # rule 1
            changed.append(item.input.name)
    for item in items:
        if _lost_its_parameter(item, items, new.point, traces):  # rule 3
            changed.append(item.input.name)
    return Comparison(
        changed=tuple(changed),
        tolerated=foreign_leftovers + len(first_changes),
        unexplained=tuple(item.input.name for item in first_changes),
    )


def compare_outside(runs: Sequence[RunInputs], new: RunInputs, study: StudyInputs) -> Comparison:
    """Compares only the files outside the run's folder, which a campaign does not fill in."""
    written = inputs.written_keys(study.written)
    any_has_ended = any(run.written is not None for run in runs)
    changed = []
    for key, one in new.inputs.items():
        is_code = one.kind in ("script", "program")
        may_be_output = key in written or not (any_has_ended or is_code)
        if not one.outside or may_be_output:
            continue
        earlier = (run.inputs[key] for run in runs if key in run.inputs)
        versions = {old.content for old in earlier if old.name == one.name}
        if versions and one.content not in versions:
            changed.append(one.name)
    return Comparison(tuple(changed))


def _items_to_compare(
    runs: Sequence[RunInputs], new: RunInputs, study: StudyInputs
) -> tuple[list[Item], int]:
    """The items, and a count of the outputs that the new run found left by another case's runs."""
    items: list[Item] = []
    foreign_leftovers = 0
    for key in dict.fromkeys(key for run in (new, *runs) for key in run.inputs):
        if not is_output(key, runs, new, study):
            items += items_of(key, runs, new, study)
        elif new.found_leftover(key, study.written):
            left_by_this_case = any(new.found_leftover(key, run.written or ()) for run in runs)
            if not left_by_this_case:
                foreign_leftovers += 1
    return items, foreign_leftovers


def _with_same_case_applied(item: Item) -> Item:
    """The item with each value that the user let pass by --same-case replaced by the one before."""
    stands_for: dict[str, str] = {}
    earlier: list[tuple[RunInputs, str]] = []
    for run, value in item.earlier:
        if run.same_case and earlier and value not in stands_for:
            then = replace(item, value=value, earlier=tuple(earlier))
            if not then.has_varied or _breaks_its_pattern(then, run):
                stands_for[value] = then.earlier_values[-1]
        earlier.append((run, stands_for.get(value, value)))
    return replace(item, value=stands_for.get(item.value, item.value), earlier=earlier)


def _first_moving(runs: Sequence[RunInputs], point: Point) -> list[str]:
    """The parameters that had one value in all these runs, and have another at this point."""
    moving = []
    for name, value in point.items():
        earlier = {run.point.get(name, value) for run in runs}
        if len(earlier) == 1 and value not in earlier:
            moving.append(name)
    return moving


def _possible_causes(item: Item, runs: Sequence[RunInputs], point: Point) -> list[str]:
    """The first moving parameters that can change the item. Only a choice changes words."""
    moving = _first_moving(runs, point)
    return [name for name in moving if isinstance(point[name], str) or not item.is_words]


def _is_seed_or_name(item: Item) -> bool:
    """Whether it is a word or a long whole number that is new in every run."""
    values = item.earlier_values
    looks_so = item.is_words or all(map(_SEED.fullmatch, values))
    all_differ = len({*values, item.value}) == len(values) + 1
    return looks_so and all_differ and len(values) >= _FEWEST_SEEDS


# Rule 1: an item that has been constant


def _may_follow_parameter(
    item: Item, point: Point, study: StudyInputs, traces: _ParameterTraces, lenient: bool
) -> bool:
    """Whether an item's first change is put down to parameters that move for the first time."""
    first_run, old_value = item.earlier[0]
    # Runs of other cases show just as well at which points the old value has held.
    with_old_value = [run for run in study.runs if item.value_in(run) == old_value] or [first_run]
    if lenient:
        causes = _first_moving(with_old_value, point)
    else:
        causes = _possible_causes(item, with_old_value, point)

    kind = item.input.kind
    if not causes or kind == "program" or (kind == "script" and item.is_words):
        return False
    holders = {holder for name in causes for holder in traces.holders.get(name, ())}
    if lenient or kind == "settings" or item.input.name in holders:
        return True
    if kind == "script":
        return False
    is_nested_sweep = count_points(with_old_value) > 1
    mesher_holds_it = kind == "mesh" and any(map(_MESHER_INPUT.search, holders))
    if is_nested_sweep or mesher_holds_it:
        return True
    # A parameter that shows nowhere else must have reached the solver by this file.
    unseen = (name for name in causes if name not in traces.holders)
    return any(isinstance(point[name], str) or not traces.setting_changed for name in unseen)


# Rule 2: an item that has varied


def _breaks_its_pattern(item: Item, new: RunInputs) -> bool:
    """Whether an item that has varied now has a value that the point does not account for."""
    if _is_seed_or_name(item):
        return False
    at_this_point = [value for run, value in item.earlier if run.point_key == new.point_key]
    if at_this_point:
        return item.value not in at_this_point
    if item.is_words and _differs_for_same_choices(item, new.point):
        return True
    if count_points(item.earlier_runs) == 2 and item.value in item.earlier_values:
        return _second_point_was_an_edit(item, new.point)
    if _leaves_settled_value(item, new.point):
        return True
    # It may also have settled among the runs that share one of the new run's parameters.
    for name, value in new.point.items():
        sharing = [(run, old) for run, old in item.earlier if run.point.get(name) == value]
        if sharing and _leaves_settled_value(replace(item, earlier=sharing), new.point):
            return True
    return False


def _differs_for_same_choices(item: Item, point: Point) -> bool:
    """Whether words that are not new in every run differ from all runs with these choices."""
    values = item.earlier_values
    if len({*values, item.value}) > len(values):
        return False
    choices = {name: value for name, value in point.items() if isinstance(value, str)}
    alike = [value for run, value in item.earlier if choices.items() <= run.point.items()]
    return bool(alike) and item.value not in alike


def _second_point_was_an_edit(item: Item, point: Point) -> bool:
    """Whether a third point, with the value of one of the first two, shows an edit between them.

    It does unless some parameter is equal where the item is equal, and differs where it differs.
    """
    with_this_value = [run for run, value in item.earlier if value == item.value]
    with_other_value = next(run for run, value in item.earlier if value != item.value)
    for name, value in point.items():
        equal_there = all(run.point.get(name) == value for run in with_this_value)
        if equal_there and with_other_value.point.get(name) != value:
            return False
    return True


def _leaves_settled_value(item: Item, point: Point) -> bool:
    """Whether the latest runs agree on another value, and no parameter that they shared moves."""
    _, latest = item.earlier[-1]
    agreeing = []
    for run, value in reversed(item.earlier):
        if value != latest:
            break
        agreeing.append(run)
    has_settled = count_points(agreeing) >= _SETTLED
    return has_settled and item.value != latest and not _possible_causes(item, agreeing, point)


# Rule 3: an item that has always held a parameter's value


def _lost_its_parameter(
    item: Item, items: Sequence[Item], point: Point, traces: _ParameterTraces
) -> bool:
    """Whether an item has always held a parameter's value, and does not hold this run's.

    While the parameter has had only one value, an equal number may be chance. It is taken for that
    if the new value shows in another place, or if it is round and a derived value has changed.
    """
    parameters = item.parameters_held_before()
    if not parameters or any(spells(item.value, point.get(name)) for name in parameters):
        return False
    shows_elsewhere = all(name in traces.holders for name in parameters)
    if item.has_varied:
        return not (shows_elsewhere and _possible_causes(item, item.earlier_runs, point))
    if shows_elsewhere:
        return False
    may_be_chance = item.key != inputs.COMMAND and _ROUND.fullmatch(item.value)
    if not may_be_chance:
        return True
    has_derived_value = traces.setting_changed or all(
        _changes_a_setting(name, items, point) for name in parameters
    )
    return not has_derived_value


def _changes_a_setting(parameter: str, items: Sequence[Item], point: Point) -> bool:
    """Whether a setting differs from that of a run whose point differs in this parameter only."""
    for item in items:
        if item.input.kind != "settings" or _is_seed_or_name(item):
            continue
        for run, value in item.earlier:
            otherwise_equal = {**run.point, parameter: point.get(parameter)} == point
            if otherwise_equal and value != item.value:
                return True
    return False
