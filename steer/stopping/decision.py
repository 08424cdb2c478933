"""Whether a run may stop, and why. Every reason is worded here."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from steer.stopping.quantity import Quantity


class Reason(Enum):
    """Why a run is stopped, or is not. A decision's figures fill the gaps in the wording."""

    WITHIN_TOLERANCE = "{name} is known within ±{tolerance}"

    # From a campaign's goal. The first three prune the run.
    CANNOT_WIN = "it cannot win: {quantity} will be {bounds}, and the best so far is {best}"
    CANNOT_MEET = "it cannot meet {constraint}: {quantity} will be {bounds}"
    SIDE_KNOWN = "it is {side} the limit of {limit:.12g}: {quantity} will be {bounds}"
    SIDE_UNKNOWN = "it is too near the limit of {limit:.12g} to tell its side yet"
    LOOKS_BEST = "it looks like the best design so far, and that is always simulated to its end"

    # From a stop rule, about the study.
    NEEDS_RUNS = "the study needs {runs} more finished {run_or_runs} before it can stop one"
    NO_MODEL = "the study has enough runs, but no model of them yet; `steer train` makes one now"
    PAUSED = (
        "stopping is paused: {wrong} of {audits} audits would have been stopped wrongly, too many "
        "for a risk of {risk:.3g}. It resumes once {runs} runs have finished since then"
    )
    PRIOR_REJECTED = (
        "a stop on what steer knows of other simulations would have been wrong, or hidden a "
        "failure, in {wrong} of your runs. Runs go to the end until steer has learned yours, "
        "which takes {runs} more finished {run_or_runs}"
    )
    NO_PRIOR = "the study goes by its own model alone"

    # From a stop rule, about a forecast.
    TOO_UNCERTAIN = "{name} is {ratio:.3g} times too uncertain for its tolerance of {tolerance}"
    CANNOT_FORECAST = "{name} cannot be forecast from these rows"
    UNLIKE_IN_PARAMETERS = "this run's parameters are far from those of every finished run"
    UNLIKE_IN_ROWS = "so far this run looks unlike every finished one"
    UNLIKE_IN_GEOMETRY = "this run's geometry is unlike that of every finished run"
    TOO_FEW_ROWS = "too little of the run has been seen"
    TOO_FEW_LIKE_IT = "fewer than two finished runs went on for as long as this one"
    EVENT_AHEAD = "the finished runs all changed suddenly at a time that is still to come"
    FIELDS_NEED_A_MODEL = "a field can be forecast only by a model of the study's own runs"
    NOT_BEGUN = (
        "a quantity has not changed at all, and no finished run shows whether it will. If it never "
        "does, take it out of study.yaml"
    )
    SWING_GROWS = "a swing is still growing"
    NO_PLAIN_TONE = "the latest rows show no plain and lasting oscillation to take a frequency from"
    MEAN_DRIFTS = "a mean is still drifting, so the run does not yet show the stated behaviour"

    # From the guards.
    OUTSIDE_RANGE = "{parameter}={value} is outside its range in study.yaml, {allowed}"
    AT_END = "the run is at its end"
    NO_FRAMES = "its fields could not be read to the end"
    NOT_A_NUMBER = "a row holds something that is not a number"
    LAST_BLOCK_UNKNOWN = (
        "steer has yet to see a run of this solver finish, to learn which block is the last"
    )
    EARLIER_BLOCK = "these rows are of block {block}, and runs end in block {last}"
    RESTART = (
        "this run starts at {first:g} and the finished ones at {start:g}, so it looks like a "
        "restart"
    )
    TOO_EARLY = "no run is stopped before {earliest:g}"
    EARLIER_STAGE = (
        "the command runs {solvers}, and only the last is stopped, since each continues from the "
        "one before"
    )
    NO_FORECAST = "no forecast came in time"
    BEFORE_FIRST_CHECKPOINT = "the first checkpoint is still to come"
    LEFT_FORECAST = "{name} has already left its forecast, by {off:.3g}"

    # Settled at a run's launch.
    SHADOW = "it is a shadow run, which only says when it would stop"
    AUDIT = "it was drawn as an audit, to check the forecasts"
    REPLACES_INTERRUPTED = "it takes the place of {run}, which was interrupted"
    MAY_BE_ANOTHER_CASE = (
        "{difference} for the first time. The next run will show whether that follows from the "
        "parameters, or is another case"
    )
    NO_CLEAN_STOP = "{why}"
    STOP_WAS_UNHEEDED = (
        "{how} did not stop the solver of {run}. Name a way that does as solver.stop in study.yaml"
    )
    RESUMED = "it was resumed"

    # A stop was allowed, and could not be carried out.
    NOT_RECORDED = "the forecast could not be kept"
    SHARED_FILE = "another run follows the same file"
    COULD_NOT_ASK = "the solver could not be asked to stop: {error}"


_PRUNING = Reason.CANNOT_WIN, Reason.CANNOT_MEET, Reason.SIDE_KNOWN


@dataclass(frozen=True)
class Decision:
    """A reason, with its figures and the quantities that it is about."""

    reason: Reason
    figures: dict[str, Any] = field(default_factory=dict)
    quantities: tuple[Quantity, ...] = ()
    change: str = ""  # how the case has changed, if that is what led to the reason
    # Of a run that is pruned: how far off each answer may be, in place of its tolerance.
    margins: dict[str, float] = field(default_factory=dict)

    @property
    def stop(self) -> bool:
        """Whether the solver is to be ended, as known within its tolerances or as pruned."""
        return self.reason is Reason.WITHIN_TOLERANCE or self.prunes

    @property
    def prunes(self) -> bool:
        return self.reason in _PRUNING

    @property
    def explanation(self) -> str:
        """The reason in words."""
        text = "; ".join(map(self._worded, self.quantities)) or self._worded(None)
        if self.reason is Reason.TOO_UNCERTAIN and self.quantities[0].near_zero_advice:
            text += f". {self.quantities[0].near_zero_advice}"
        if self.change:
            return (
                f"the case has changed ({self.change}), so {text}. If that does not bear on the "
                "results, launch the next run with --same-case"
            )
        return text

    @property
    def sentence(self) -> str:
        action = "pruning" if self.prunes else "stopping" if self.stop else "continuing"
        return f"{action}: {self.explanation}"

    def _worded(self, quantity: Quantity | None) -> str:
        words = {"run_or_runs": "run" if self.figures.get("runs") == 1 else "runs"}
        if quantity:
            words |= {"name": quantity.name, "tolerance": quantity.amount(quantity.tolerance)}
        return self.reason.value.format(**words, **self.figures)
