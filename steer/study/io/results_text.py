"""The table of results as text for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from steer.stopping.forecast import Answer
from steer.stopping.measures import MEASURES
from steer.stopping.rounding import digits_to_tell_apart, with_bounds
from steer.study.io.results import Results

_GAP = "  "
_NO_ANSWER = "-"
_STATUS_NOTES = {
    "pruned": "A pruned run was ended once it could not matter, so its bounds may be wide.",
    "skipped": "A skipped run was never launched: its parameters were enough to forecast it.",
}

_Column = list[str]  # its heading, and then a cell for each run


def lines(results: Results, width: int) -> list[str]:
    """Columns that do not fit in `width` go on below, beside the runs' names again."""
    if not results.runs:
        return ["The study has no runs yet."]
    runs = results.runs
    names = _aligned(["run", *(run.record.run for run in runs)])
    columns = [
        ["status", *(run.record.status for run in runs)],
        *_case_columns(results),
        *(_parameter_column(results, name) for name in results.spec.parameters),
        *(_answer_column(results, name) for name in results.spec.quantities),
    ]
    found = []
    for block in _blocks([*map(_aligned, columns)], width - len(names[0])):
        found += [_GAP.join(row).rstrip() for row in zip(names, *block, strict=True)]
        found.append("")
    for note in _notes(results):
        found += textwrap.wrap(_printable(note), width)
    return found


def _case_columns(results: Results) -> list[_Column]:
    """One, if the runs are not all of the same case."""
    numbers = results.case_numbers
    column = ["case", *(str(numbers[run.record.run]) for run in results.runs)]
    return [column] if len(set(numbers.values())) > 1 else []


def _parameter_column(results: Results, name: str) -> _Column:
    values = [run.record.parameters.get(name, _NO_ANSWER) for run in results.runs]
    digits = digits_to_tell_apart(value for value in values if not isinstance(value, str))
    return [name, *(v if isinstance(v, str) else f"{v:.{digits}g}" for v in values)]


def _answer_column(results: Results, name: str) -> _Column:
    answers = [run.answers.get(name) for run in results.runs]
    digits = digits_to_tell_apart(one.value for one in answers if one and one.value is not None)
    return [name, *(answer_text(answer, digits) if answer else _NO_ANSWER for answer in answers)]


def answer_text(answer: Answer, digits: int) -> str:
    """A forecast with its bounds, or a simulated answer with so many significant digits."""
    value, lower, upper = answer.value, answer.lower, answer.upper
    is_time = MEASURES[answer.measure].is_time
    if value is None:
        word = "never" if is_time else "none"
        return word if lower is None else f"{word} (or after {lower:.{digits}g})"
    if lower is None or upper is None:
        return f"{value:.{digits}g} " + ("(or never)" if is_time else "±?")
    return f"{value:.{digits}g}" if lower == upper else with_bounds(value, lower, upper)


def _aligned(column: _Column) -> _Column:
    cells = [*map(_printable, column)]
    width = max(map(len, cells))
    return [cell.ljust(width) for cell in cells]


def _printable(text: str) -> str:
    """With escapes for line breaks, and for whatever else a terminal would act on."""
    return text if text.isprintable() else repr(text)[1:-1]


def _blocks(columns: Sequence[_Column], room: int) -> Iterator[list[_Column]]:
    """As many columns at a time as there is room for, and at least one."""
    block: list[_Column] = []
    used = 0
    for column in columns:
        needed = len(_GAP) + len(column[0])
        if block and used + needed > room:
            yield block
            block, used = [], 0
        block.append(column)
        used += needed
    yield block


def _notes(results: Results) -> Iterator[str]:
    """What each answer is, and how to read the cells that this table has."""
    for name, stated in results.spec.quantities.items():
        quantity = stated.quantity(name)
        unit = f", in {quantity.answer_unit}" if quantity.answer_unit else ""
        mean = ", mean by volume" if stated.field else ""
        if stated.plane:
            mean = f", mean by area at {stated.plane}"
        yield f"{name}: {quantity.measure.answer_name}{mean}{unit}"
    given = (answer for run in results.runs for answer in run.answers.values())
    if any(answer.measure == "frequency" and answer.value == 0 for answer in given):
        yield "A frequency of 0 means that its window holds no whole cycle."
    if _case_columns(results):
        yield "The cases differ in their command or input files."
    if any(run.source == "forecast" for run in results.runs):
        yield "An answer with bounds is a forecast. The others were simulated."
    statuses = {run.record.status for run in results.runs}
    yield from (note for status, note in _STATUS_NOTES.items() if status in statuses)
    ended = (run for run in results.runs if run.record.status != "running")
    if statuses & {"pruned", "failed", "interrupted"} or any(not run.answers for run in ended):
        yield "`steer status` says why each run ended."
