"""A run's answers and tolerances, also after study.yaml has changed."""

from collections.abc import Callable, Mapping
from functools import cache

from msgspec.structs import replace

from adapters.fields.rows import field_of
from steer.series import NO_ROWS, Series, flat
from steer.stopping import steady
from steer.stopping.forecast import Answer, answer_of
from steer.stopping.quantity import Quantity, extremes, range_over
from steer.study import curves
from steer.study import today as under_today
from steer.study.record import Record, Run
from steer.study.spec import QuantitySpec, Spec

_ROUNDING = 1 + 1e-9  # a tolerance that is this many times another is the same
_WINDOW_WITH_FRAMES = 0.9  # at least

Load = Callable[[], Run | None]  # reads the run's rows, if its record is not enough


def answered(
    spec: Spec,
    record: Record,
    rows: Series,
    converged: bool | None,
    ranges: Mapping[str, float],
    frame_extremes: Series = NO_ROWS,
) -> Record:
    """The record of a run that was left to end, with all that its own rows give.

    `converged` is the solver's word, if it has one. `ranges` are those over the finished runs; the
    run's own range stands in for any that is not there. A field's tolerance goes by the lowest and
    highest value in each of its frames, and its answer by its mean in the rows.
    """
    if record.start is None:
        return record
    if len(frame_extremes):
        first_frame = float(frame_extremes.times[0])
        record = replace(record, first_frame=first_frame, frames=len(frame_extremes))
    found = {
        name: _curve(record, rows, name, stated.quantity(name))
        for name, stated in spec.quantities.items()
    }
    own = {name: curve for name, curve in found.items() if curve}
    sized = dict(own)  # the curves that the tolerances go by
    for name, values in frame_extremes.values.items():
        if name in own:
            sized[name] = Series(frame_extremes.times, {name: values}).numbers()
    if record.is_steady and record.status == "completed":
        if converged is None:
            converged = bool(own) and all(
                steady.has_converged([quantity], own[quantity.name])
                for quantity in _own_quantities(spec, record, sized, {})
            )
        record = replace(record, converged=converged)
    if not record.is_whole(record.end):
        return replace(record, quantities=_own_quantities(spec, record, sized, ranges), final={})
    whole = {name: _whole(record, curve) for name, curve in sized.items()}
    simulated = sized if record.converged_early else whole
    own_extremes = {name: extremes(c.times, c.values[name]) for name, c in simulated.items()}
    ranges = {name: ranges.get(name) or range_over([one]) for name, one in own_extremes.items()}
    quantities = _own_quantities(spec, record, whole, ranges)
    return replace(
        record,
        reason=record.reason + "".join(_no_answer(record, rows, n) for n in found if n not in own),
        quantities=quantities,
        final={
            one.name: _exact(one, _whole(record, own[one.name]), one.name) for one in quantities
        },
        extremes=own_extremes,
    )


def _curve(record: Record, rows: Series, name: str, quantity: Quantity) -> Series | None:
    """The rows that give a quantity's answer. A field's must have frames all through its window."""
    is_field = field_of(record.columns.get(name, "")) is not None
    if is_field and not quantity.measure.is_last_row and record.first_frame is not None:
        window = quantity.window * (record.end - (record.start or 0.0))
        if record.end - record.first_frame < _WINDOW_WITH_FRAMES * window:
            return None
    return curves.of(record, rows, name)


def _no_answer(record: Record, rows: Series, name: str) -> str:
    if field_of(record.columns.get(name, "")):
        return f". The frames of {name} do not cover the run, so it has no answer"
    time = curves.undefined_at(record, rows, name)
    when = "for a part of the run" if time is None else f"at {time:g}"
    return f". The expression of {name} has no value {when}, so it has no answer"


def of(record: Record, name: str, quantity: Quantity, load: Load) -> Answer | None:
    """The answer by `quantity`'s measure, for what the run calls `name`.

    A forecast's bounds hold only for the measure that it was made for. And a resumed run's record
    keeps the forecast's answers, which do not count while it runs.
    """
    stored = record.final.get(name)
    if record.status == "running":
        return None
    if stored is None:
        return _from_rows(record, name, quantity, load) if record.is_whole(record.end) else None
    measures_then = [then.measure for then in record.quantities if then.name == name]
    both_last_row = stored.is_last_row and quantity.measure.is_last_row
    same_question = quantity.measure in measures_then or both_last_row
    if record.is_forecast:
        return stored if same_question else None
    past_the_end = record.is_steady and (record.simulated_until or 0.0) > record.end
    if same_question and not past_the_end:
        return stored
    return _from_rows(record, name, quantity, load)


def today(spec: Spec, record: Record, load: Load) -> dict[str, Answer]:
    """The run's answers to the questions that study.yaml asks now, as far as it has any."""
    end, record = spec.time.end, under_today.record(spec, record)
    if isinstance(end, str) and not isinstance(record.parameters.get(end), float):
        return {}  # the run lacks the parameter that now gives the end
    load = cache(load)

    @cache
    def load_as_today() -> Run | None:
        run = load()
        return run and under_today.run(spec, run)

    with_todays_end = replace(record, end=spec.end(record.parameters), columns=spec.columns)
    is_whole = record.status != "running" and record.is_whole(with_todays_end.end)
    found = {}
    for name, column in spec.columns.items():
        stored_name = record.stored_as(name, column)
        quantity = spec.quantities[name].quantity(name)
        if stored_name and with_todays_end.end == record.end:
            found[name] = of(record, stored_name, quantity, load)
        elif is_whole and under_today.has(spec, record, name):
            found[name] = _from_rows(with_todays_end, name, quantity, load_as_today)
    return {name: answer for name, answer in found.items() if answer}


def strict_enough(spec: Spec, record: Record) -> bool:
    """Whether a run was stopped under today's measures, and under tolerances no wider."""
    quantities = {quantity.name: quantity for quantity in record.quantities}
    for name, column in spec.columns.items():
        then = quantities.get(record.stored_as(name, column) or "")
        if then is None:
            return False
        stated_range, size = then.range, then.size
        if size is None:  # the record has only the amount, so take it for the default share
            answer = abs(record.final[then.name].value or 0.0)
            stated_range = size = max(answer, then.tolerance / QuantitySpec().tolerance.size)
        now = spec.quantities[name].quantity(name, stated_range, length=stated_range)
        allowed = now.tolerance_for(size)
        if then.measure != now.measure or then.tolerance > allowed * _ROUNDING:
            return False
    return True


def _whole(record: Record, rows: Series) -> Series:
    """A run's rows up to time.end. A steady run's answer is its last row, also past that."""
    past_the_end = rows.times[-1] > record.end
    return rows if record.is_steady and past_the_end else rows.ending_at(record.end)


def _from_rows(record: Record, name: str, quantity: Quantity, load: Load) -> Answer | None:
    run = load()
    curve = _curve(record, run.rows, name, quantity) if run else None
    return _exact(quantity, _whole(record, curve), name) if curve else None


def _exact(quantity: Quantity, whole: Series, name: str) -> Answer:
    return answer_of(quantity, whole.times, flat(whole.values[name]), 0.0, len(whole))


def _own_quantities(
    spec: Spec, record: Record, own: Mapping[str, Series], ranges: Mapping[str, float]
) -> tuple[Quantity, ...]:
    """The quantities that have these curves, with the tolerances of this one run."""
    quantities = []
    for name, rows in own.items():
        values = flat(rows.values[name])
        range_ = ranges.get(name) or range_over([extremes(rows.times, values)])
        length = record.end - float(rows.times[0])
        quantity = spec.quantities[name].quantity(name, range_, length, record.is_steady)
        quantities.append(quantity.for_run(rows.times, values))
    return tuple(quantities)
