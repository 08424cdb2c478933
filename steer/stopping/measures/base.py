"""What every measure provides.

Values have the axes ..., time, element. A number has one element, and a field one for each cell.
Leading axes hold several forecasts of the same run.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from steer.series import Array, interpolate, joined

# Which of the prior's errors is a measure's own: the largest, mean or last over the rest of the
# curve, that of the window's average, or that of the answer so far, forecast as a curve by itself.
PriorError = Literal["largest", "mean", "last", "average", "answer"]


@dataclass(frozen=True)
class Hindsight:
    """A whole run, beside forecasts that were made after its first `seen` rows."""

    times: Array
    truth: Array  # time, element
    seen: int
    later: Array  # the times that were forecast
    forecasts: Array  # ..., later time, element
    answers: Array | None = None  # ...; if they were forecast apart from the rows

    @cached_property
    def as_forecast(self) -> tuple[Array, Array]:
        """The times and values that a stop would have left: simulated rows, then the forecast."""
        return joined(self.times[: self.seen], self.truth[: self.seen], self.later, self.forecasts)

    @cached_property
    def misses(self) -> Array:
        """The size of the error on each of the solver's own rows after the first `seen`."""
        last = slice(max(self.seen - 1, 0), self.seen)
        times, values = joined(self.times[last], self.truth[last], self.later, self.forecasts)
        forecast = interpolate(self.times[self.seen :], times, values)
        return np.abs(forecast - self.truth[self.seen :])


def distances(differences: Array) -> Array:
    """For each cell, the length of its difference, which has one component or a vector's."""
    if differences.shape[1] == 1:
        return np.abs(differences[:, 0])
    return np.asarray(np.sqrt(np.einsum("ck,ck->c", differences, differences)))


@dataclass(frozen=True)
class Measure(ABC):
    """Which number a user wants from a run, and how far a forecast was from giving it.

    A subclass gives `summary`, `answer`, `answer_name` and `subject`. The defaults of all the rest
    suit an answer that is a value of the quantity, and whose tolerance holds for that answer alone.
    """

    window: float  # the share of the run, at its end, that counts
    level: float

    summary: ClassVar[str]  # what must be within the tolerance, for the comments of study.yaml
    when: ClassVar[str] = ""  # ends the sentence "T must be within ±0.5 K"
    default_window: ClassVar[float | None] = None  # None for a measure that takes no window
    takes_level: ClassVar[bool] = False
    is_time: ClassVar[bool] = False  # its answer and its tolerance are on the time axis
    is_in_quantitys_unit: ClassVar[bool] = True  # its answer, and so its tolerance
    is_last_row: ClassVar[bool] = False  # its answer is the value at the end
    bounds_every_row: ClassVar[bool] = False  # its tolerance holds at every later row
    has_own_curve: ClassVar[bool] = False  # its answer is forecast directly: see `answer_so_far`
    prior_error: ClassVar[PriorError] = "answer"
    waits_for_a_swing: ClassVar[bool] = False  # its answer may jump when a swing stops growing
    # Its answer can jump as the rows change little, which the prior has not learnt. So however many
    # runs have finished, the prior stays as careful as it is with a few.
    may_jump: ClassVar[bool] = False
    prior_sign: ClassVar[float] = 1.0  # -1 if the prior is shown the quantity upside down
    # A field's answer is that of its mean over the cells, as it is if the answer is linear.
    suits_a_mesh: ClassVar[bool] = False

    @classmethod
    def has_range(cls) -> bool:
        """Whether `% of range` means anything: the quantity's range, or for a time a run's."""
        return cls.is_in_quantitys_unit or cls.is_time

    @abstractmethod
    def answer(self, times: Array, values: Array) -> Array:
        """The number that the user wants from a whole run, for each element."""

    @property
    @abstractmethod
    def answer_name(self) -> str:
        """What the answer is, for a table's cell."""

    @abstractmethod
    def subject(self, name: str) -> str:
        """Begins the sentence "... must be within ±0.5 K", for the quantity of this name."""

    def error(self, hindsight: Hindsight) -> Array:
        """How wrong a stop on each forecast would have been, in the tolerance's unit."""
        return self.answer_error(hindsight)

    def mesh_error(
        self, times: Array, seen: int, differences: Iterable[Array], shares: Array
    ) -> float:
        """The same for a field on a mesh, one frame at a time. Needed only if `suits_a_mesh`.

        `differences` are from the truth, at each of the `times` after the first `seen`, as cell,
        component. `shares` are the cells' parts of the volume.
        """
        weights = self.answer(times, np.eye(len(times)))[seen:]
        total = np.zeros((1, 1))
        for weight, difference in zip(weights, differences, strict=True):
            if weight:
                total = total + weight * difference
        return float(distances(total).max())

    def answer_error(self, hindsight: Hindsight) -> Array:
        """How far each forecast's answer was from the true one."""
        apart = hindsight.answers
        forecast = self.answer(*hindsight.as_forecast) if apart is None else apart[..., None]
        true = self.answer(hindsight.times, hindsight.truth)
        agree = forecast == true  # two infinite answers differ by nothing
        difference = np.where(agree, 0, forecast) - np.where(agree, 0, true)
        return np.asarray(np.abs(difference).max(-1))

    def size(self, times: Array, values: Array, steady: bool) -> Array:
        """What `% of value` is a share of."""
        return np.asarray(self.size_of(self.answer(times, values), times).max(-1))

    def size_of(self, answer: Array | float, times: Array) -> Array:
        """The same from the answer alone, of a whole run with rows at these times."""
        return np.asarray(np.abs(answer))

    def bounds(
        self, value: float, margin: float, times: Array, seen: int, stopped: bool
    ) -> tuple[float, float]:
        """The lowest and highest answer of a run whose first `seen` rows are simulated."""
        return value - margin, value + margin

    def possible(self, times: Array, values: Array, seen: int, answer: float) -> float:
        """The nearest to `answer` that the first `seen` rows of this run leave possible."""
        return float(answer)

    def shows_answer(self, times: Array, values: Array) -> bool:
        """Whether these first rows of a run have an answer that the prior can forecast from."""
        return True

    def margin(self, times: Array, values: Array, seen: int, error: float) -> float:
        """How far off the answer may be, if the prior's error for this measure is `error`."""
        return error

    def leeway(self, times: Array, values: Array, seen: int, margins: Array) -> Array:
        """The largest such error for each of these margins."""
        return margins

    def promised_rows(self, is_field: bool) -> slice:
        """The later rows that a stop promises to be within the tolerance."""
        return slice(0)

    def noise_error(self, deviation: float, rows: int) -> float:
        """The error that scatter leaves in a perfect forecast of a run of so many rows."""
        return 2 * deviation

    def times_averaged(self, shares: Array) -> int:
        """If only the mean of the last of these shares of a run matters, how many they are."""
        return 0

    def answer_so_far(self, times: Array, values: Array, since: float) -> Array:
        """The answer of the rows from `since` on. Needed only if `has_own_curve`.

        Against time it is a curve, which surrogates forecast beside the quantity itself.
        """
        raise NotImplementedError

    def adjusted(self, times: Array, forecasts: Array, answers: Array) -> Array:
        """Forecasts of the last of `times`, brought nearer to answers that were forecast apart."""
        return forecasts
