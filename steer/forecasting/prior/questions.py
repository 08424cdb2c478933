"""Puts a run's rows into the form in which the prior takes them."""

from collections.abc import Sequence

import numpy as np

from steer.series import Array, Series
from steer.stopping.measures import Measure
from steer.stopping.quantity import Quantity
from surrogates.prior.curves import FEWEST_NODES, MOST_NODES, ROUNDING, Curves


def node_count(times: Array, start: float, end: float) -> int:
    """One node for each row that a whole run has, at the pace of the later half of these."""
    later = times[max(int(np.searchsorted(times, (times[0] + times[-1]) / 2)) - 1, 0) :]
    step = (later[-1] - later[0]) / (len(later) - 1)
    return int(np.clip(round((end - start) / step) + 1, FEWEST_NODES, MOST_NODES))


def with_answer_curve(quantities: Sequence[Quantity]) -> list[int]:
    """The quantities whose answer so far is one more curve. These come after all their own."""
    return [n for n, quantity in enumerate(quantities) if quantity.measure.prior_error == "answer"]


def curves_of(quantities: Sequence[Quantity], rows: Series, nodes: Array) -> Curves:
    """Curve, node: as far as the rows go."""
    values = np.array([rows.values[quantity.name] for quantity in quantities])
    own = Curves.of_rows(rows.times, values, nodes)
    reached = nodes[: own.values.shape[-1]]
    answers = (
        answers_so_far(quantities[number].measure, rows.times, values[None, number], reached)
        for number in with_answer_curve(quantities)
    )
    return Curves.joined([own, *answers], 0)


def answers_so_far(measure: Measure, times: Array, values: Array, nodes: Array) -> Curves:
    """At each node, the answer that the run would have if it ended there. `values`: ..., time."""
    counts = np.searchsorted(times, nodes + ROUNDING * np.ptp(nodes[:2]), "right").clip(1)
    answers = [measure.answer(times[:count], values[..., :count, None]) for count in counts]
    return Curves.of_values(np.concatenate(answers, -1))
