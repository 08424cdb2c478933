"""Lining up a new run's inputs with those of earlier runs, item by item.

An input's words, taken together, are one item, and each of its values is another. A file that the
runs write themselves gives no items.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from steer.series import Point
from steer.study.cases import inputs
from steer.study.cases.inputs import Fingerprint, Input
from steer.study.spec import number

_ABSENT = "absent"  # stands for the words of an input that a run does not have
_ROUNDING = 1e-5  # relative; a parameter's value may be written with six digits
_SHORT_SPELLINGS = (4, 5)  # digits, with which it is recognised too

PointKey = tuple[tuple[str, float | str], ...]


@dataclass(frozen=True)
class RunInputs:
    """One run's point and inputs, which are all that a comparison needs of it."""

    point: Point
    point_key: PointKey  # the point in a form that can be put in a set
    inputs: Mapping[str, Input]
    written: Collection[str] | None  # as in its record; None until it has ended
    same_case: bool  # the user has said that it is of its case
    watched: bool  # steer did not launch it
    several_programs: bool  # in its command

    @classmethod
    def of(
        cls,
        point: Point,
        fingerprint: Fingerprint,
        written: Collection[str] | None = None,
        same_case: bool = False,
    ) -> "RunInputs":
        point_key = tuple(sorted(point.items()))
        watched, several = inputs.WATCHED in fingerprint, inputs.SEVERAL_PROGRAMS in fingerprint
        return cls(
            point, point_key, inputs.decoded(fingerprint), written, same_case, watched, several
        )

    def wrote(self, key: str) -> bool:
        return key in inputs.written_keys(self.written or ())

    def found_leftover(self, key: str, written: Collection[str]) -> bool:
        """Whether the file that this run found at its launch is one of those written."""
        return key in self.inputs and inputs.written_entry(key, self.inputs[key].digest) in written


@dataclass(frozen=True)
class StudyInputs:
    """What the runs of all of a study's cases have read and written."""

    runs: Sequence[RunInputs]
    written: Collection[str]  # the entries of every record's `written`


@dataclass(frozen=True)
class Item:
    """The words of one of the new run's inputs, or one of its values, and what that was before."""

    key: str  # of the input
    input: Input
    place: int | None  # among the input's values; None for its words
    value: str
    earlier: Sequence[
        tuple[RunInputs, str]
    ]  # the runs that had it, in launch order, with its value

    @property
    def is_words(self) -> bool:
        return self.place is None

    @property
    def earlier_runs(self) -> list[RunInputs]:
        return [run for run, _ in self.earlier]

    @property
    def earlier_values(self) -> list[str]:
        return [value for _, value in self.earlier]

    @property
    def has_varied(self) -> bool:
        return len(set(self.earlier_values)) > 1

    def value_in(self, run: RunInputs) -> str | None:
        """Its value in any run, or None if that run has nothing to compare it with."""
        return _value_in(run, self.key, self.input, self.place)

    def parameters_held_before(self) -> list[str]:
        """The parameters whose value it has had in every earlier run."""
        return self._parameters_held(self.earlier)

    def parameters_held_always(self, new: RunInputs) -> list[str]:
        """The parameters whose value it has had in every earlier run, and has in the new one."""
        return self._parameters_held([*self.earlier, (new, self.value)])

    def _parameters_held(self, values: Sequence[tuple[RunInputs, str]]) -> list[str]:
        if self.is_words:
            return []
        latest_run, _ = values[-1]
        return [
            name
            for name in latest_run.point
            if all(spells(value, run.point.get(name)) for run, value in reversed(values))
        ]


def spells(text: str, parameter: float | str | None) -> bool:
    """Whether an item's value is that of a parameter, to four digits or more."""
    given, wanted = number(text), number(parameter)
    if given is None or wanted is None:
        return text == inputs.choice_value(str(parameter))
    if abs(given - wanted) <= _ROUNDING * abs(wanted):
        return True
    return any(given == float(f"{wanted:.{digits}g}") for digits in _SHORT_SPELLINGS)


def count_points(runs: Sequence[RunInputs]) -> int:
    """How many different points the runs are at."""
    return len({run.point_key for run in runs})


def is_output(key: str, runs: Sequence[RunInputs], new: RunInputs, study: StudyInputs) -> bool:
    """Whether a file is the runs' own work, and so says nothing of the case.

    A file that runs only alter, such as a mesh that they renumber, is still an input whenever the
    new run finds a version of it that no run left.
    """
    ended = [run for run in runs if run.written is not None]
    writers = [run for run in ended if run.wrote(key)]
    if key not in new.inputs or key.startswith(inputs.PATH_NAME):
        return bool(writers)
    if new.found_leftover(key, study.written):
        return bool(writers) or not ended
    launched = [run for run in ended if not run.watched]  # the others had written it already
    every_run_wrote_it = bool(writers) and len(writers) == len(launched)
    a_run_created_it = any(key not in run.inputs for run in writers)
    return every_run_wrote_it and (a_run_created_it or new.inputs[key].outside)


def items_of(
    key: str, runs: Sequence[RunInputs], new: RunInputs, study: StudyInputs
) -> Iterator[Item]:
    """The items of one input, without those from which nothing can be learned."""
    is_present = key in new.inputs
    one = next(run.inputs[key] for run in (new, *runs) if key in run.inputs)
    if one.optional and not is_present:
        return
    readers = [run for run in runs if not _overwrote_leftover(key, run, study)]

    earlier_words = []
    for run in readers:
        words = _value_in(run, key, one, place=None)
        if words is not None:
            earlier_words.append((run, words))
    if not readers:  # every run found an earlier run's file there, and this one does not
        earlier_words = [(runs[-1], runs[-1].inputs[key].digest)]
    if earlier_words:
        yield Item(key, one, None, one.words if is_present else _ABSENT, earlier_words)
    if not is_present:
        return

    earlier_values = [(run, _values_in(run, key, one)) for run in readers]
    for place, value in enumerate(one.values.split()):
        earlier = [(run, values[place]) for run, values in earlier_values if place < len(values)]
        item = Item(key, one, place, value, earlier)
        differs = any(old != value for _, old in earlier)
        if differs or (earlier and item.parameters_held_before()):
            yield item


def _overwrote_leftover(key: str, run: RunInputs, study: StudyInputs) -> bool:
    """Whether the run found an earlier run's file there and wrote another, or may yet do so."""
    if not run.found_leftover(key, study.written):
        return False
    if run.written is None:
        return True
    return run.wrote(key) and not run.found_leftover(key, run.written)


def _value_in(run: RunInputs, key: str, one: Input, place: int | None) -> str | None:
    if place is not None:
        values = _values_in(run, key, one)
        return values[place] if place < len(values) else None
    if key in run.inputs:
        return run.inputs[key].words
    return None if one.optional else _ABSENT


def _values_in(run: RunInputs, key: str, one: Input) -> list[str]:
    """Values are matched by their places, which only works where the words are the same."""
    theirs = run.inputs.get(key)
    return theirs.values.split() if theirs and theirs.words == one.words else []
