"""What is known about a run besides its rows."""

from typing import Literal

import msgspec
import numpy as np

from adapters import Headers, counts_iterations
from adapters.fields.rows import field_of
from steer.series import Array, Series, flat
from steer.stopping.audits import Audit
from steer.stopping.forecast import Answer, Forecast
from steer.stopping.problem import reached
from steer.stopping.quantity import Extremes, Quantity
from steer.study.expression import is_expression
from steer.study.owner import Owner

FORMAT_VERSION = 1

Status = Literal["running", "completed", "stopped", "pruned", "skipped", "failed", "interrupted"]

# Fixed at launch. Only a "free" run can be stopped; the others are bound to finish, so they are
# a fair sample to calibrate on. A "history" run was launched while stopping was not possible.
Role = Literal["imported", "history", "shadow", "audit", "free"]


class Source(msgspec.Struct, frozen=True):
    """What the solver's output says about its latest rows."""

    time_column: str = ""
    block: int | None = None
    steady: bool = False
    files: tuple[str, ...] = ()


class Allocation(msgspec.Struct, frozen=True):
    """What a campaign gave to one of its runs."""

    template_digest: str = msgspec.field(name="recipe")  # of the command and the run template
    slots: tuple[int, ...]  # the campaign's cores that it had
    seed: int


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """All that is known of one run besides its rows. `name=` gives a field's name on disk."""

    run: str
    status: Status
    reason: str = ""
    role: Role
    launched: float  # seconds since 1970
    ended: float | None = None
    parameters: dict[str, float | str]
    assumed: tuple[str, ...] = ()  # the parameters that it lacked, and `today` has filled in
    defaults: dict[str, float | str] = {}  # those of study.yaml at its launch
    columns: dict[str, str]  # where each quantity was read from: a column or an expression
    time_column: str = ""  # as the solver spelt it
    files: tuple[str, ...] = ()  # that a live run's rows came from
    shared: bool = False  # another run followed one of them too, so whose rows they are is unknown
    header: tuple[str, ...] = ()  # all columns of an imported file
    other_columns: Headers = {}  # those of `Run.others`, in its order
    namesakes: Headers = {}  # columns that were not kept, and have the name of one of those
    end: float  # time.end at launch

    start: float | None = None
    simulated_until: float | None = None
    last_step: float = 0.0
    block: int | None = None
    has_fields: bool = False  # profiles or images, in its rows
    first_frame: float | None = None  # of its fields on a mesh, once it has ended
    frames: int = 0  # how many of those it has
    steady: bool = False  # by the solver's settings; see `is_steady`
    converged: bool = False  # a steady run, by the solver's word or else by the tolerances
    extremes: dict[str, Extremes] = {}  # of each quantity after the start, in a whole run
    stages: tuple[str, ...] = ()  # the solvers that were seen to run, in turn
    waited_until: float | None = None  # before it, a stage or a time average forbade any stop
    likely_end: float | None = None  # of a stopped run that would not have ended at `end`
    unheeded: str = ""  # how it was asked to stop, if that was by a signal and it went on
    diverged: bool = False  # its last row is not all numbers

    command: tuple[str, ...] = ()
    folder: str = ""
    case: int = 1
    same_as: int | None = None  # another case, which the user said is this one
    same_case: bool = msgspec.field(default=False, name="vouched")  # launched with --same-case
    # What defines the case: a digest of the command, and of each file that it reads.
    fingerprint: dict[str, str] = msgspec.field(default_factory=dict, name="facts")
    written: tuple[str, ...] = ()  # the would-be inputs that it wrote, each as key|digest
    owner: Owner | None = None
    asked: float | None = None  # when it was asked to stop, by its folder's file system's clock
    resumed: bool = False
    watched: bool = False  # it was under way when `steer watch` began to follow it
    exit_code: int | None = None
    cores: int = 1
    core_seconds: float = 0.0
    prepared: float = 0.0  # seconds before its launch, as for meshing; core_seconds has them
    start_up: float = 0.0  # seconds from its launch to its first row; core_seconds has them too
    campaign: Allocation | None = None
    log_tail: str = ""  # of a run that failed, or wrote no rows
    model: str | None = None
    rule: str | None = None  # the stop rule that it was under: it stopped the run, or was audited
    # That model's. Once the run has ended, they have its own tolerances.
    quantities: tuple[Quantity, ...] = msgspec.field(default=(), name="goals")
    audit: Audit | None = msgspec.field(default=None, name="check")
    final: dict[str, Answer] = {}

    def reached(self, end: float) -> bool:
        """Whether no further row was due before `end`."""
        if self.start is None or self.simulated_until is None:
            return False
        return reached(self.start, self.simulated_until, self.last_step, end)

    @property
    def own_parameters(self) -> dict[str, float | str]:
        """The values that it was launched or imported with."""
        return {name: value for name, value in self.parameters.items() if name not in self.assumed}

    @property
    def bound_to_finish(self) -> bool:
        """Whether it was settled at its launch that it would not be stopped.

        A watched run that was not seen to its end does not count: its solver may have gone on.
        """
        return self.role != "free" and not (self.watched and self.status == "interrupted")

    @property
    def random_audit(self) -> Audit | None:
        """Its audit, if that tests the risk. That of a run which was resumed does not."""
        return self.audit if self.bound_to_finish else None

    @property
    def broke(self) -> bool:
        """Whether the solver failed, or its values stopped being numbers."""
        return self.status == "failed" or self.diverged

    @property
    def has_result(self) -> bool:
        """Whether it has ended with a result."""
        has_rows = self.start != self.simulated_until
        has_ended = self.status == "completed" or self.was_cut_short
        return self.status == "skipped" or (has_ended and has_rows)

    @property
    def was_cut_short(self) -> bool:
        """Whether steer ended it, or left it out, and a forecast stands for its rest."""
        return self.status in ("stopped", "pruned", "skipped")

    @property
    def is_steady(self) -> bool:
        """Whether its solver is steady, or its axis counts iterations."""
        return self.steady or self.converged or counts_iterations(self.time_column)

    @property
    def is_forecast(self) -> bool:
        """Whether its answers are those of the forecast that it was stopped on.

        They outlast a solver that fails as it saves, and a resumed run that is interrupted.
        """
        return bool(self.final) and self.status != "running" and not self.is_whole(self.end)

    @property
    def tolerances(self) -> dict[str, float]:
        """As amounts. A share of the value is known only once the run's answer is."""
        known = (
            quantity
            for quantity in self.quantities
            if quantity.size is not None or not quantity.of_value
        )
        return {quantity.name: quantity.tolerance for quantity in known}

    @property
    def share(self) -> float:
        """The share of its length that was simulated."""
        end = self.end if self.likely_end is None else self.likely_end
        if self.start is None or self.simulated_until is None or end <= self.start:
            return 0.0
        return (self.simulated_until - self.start) / (end - self.start)

    @property
    def converged_early(self) -> bool:
        """Whether it converged before its end, so that its last values hold from there on."""
        return self.status == "completed" and self.converged and not self.reached(self.end)

    def is_whole(self, end: float) -> bool:
        """Whether its own rows say how it goes up to `end`."""
        if self.broke or self.shared:
            return False
        return self.converged_early or self.reached(end)

    def stored_as(self, name: str, column: str) -> str | None:
        """What this run called the quantity that now has that name and column, if it has it."""
        if self.columns.get(name) == column:
            return name
        names = {stored_column: stored for stored, stored_column in self.columns.items()}
        if column in names:
            return names[column]
        if is_expression(column) or field_of(column):
            return None
        # A table under the quantities' own names, imported before the solver's were filled in.
        imported_by_name = self.role == "imported" and self.columns.get(name) == name
        return name if imported_by_name and column not in self.header else None

    def shares_a_file_with(self, other: "Record") -> bool:
        """For a live run, whether the other followed one of its files while it ran."""
        meanwhile = other.status == "running" or (other.ended or 0.0) > self.launched
        return other.run != self.run and meanwhile and not set(self.files).isdisjoint(other.files)

    @property
    def saved(self) -> float:
        """The share of its length that a stop spared."""
        return 1 - self.share if self.was_cut_short else 0.0


class Run(msgspec.Struct, frozen=True):
    """A run as the study keeps it: its record, its rows, and any forecast of the rest."""

    record: Record
    rows: Series
    forecast: Forecast | None = None  # made when it was stopped or, in an audit, would have been
    mask: Array | None = None  # 1 in a field's solid cells
    others: Array | None = None  # row, column; the solver's columns that are no quantities


def _times_with_numbers(record: Record, rows: Series) -> Array:
    """Those at which the solver gave numbers. An expression's 0 / 0 is not the solver's failure.

    Nor is a field's mean that has no frame.
    """
    has_numbers = np.ones(len(rows), bool)
    for name, values in rows.values.items():
        cells, column = flat(values), record.columns.get(name, "")
        if is_expression(column):
            has_numbers &= ~np.isnan(cells).any(axis=1)
        elif field_of(column):
            has_numbers &= ~np.isinf(cells).any(axis=1)
        else:
            has_numbers &= np.isfinite(cells).all(axis=1)
    return rows.times[has_numbers]


def updated_from_rows(record: Record, rows: Series, source: Source) -> Record:
    """The record, brought up to date with the run's rows."""
    times = _times_with_numbers(record, rows)
    if not len(times):
        return record
    return msgspec.structs.replace(
        record,
        start=float(times[0]),
        simulated_until=float(times[-1]),
        last_step=float(times[-1] - times[max(len(times) - 2, 0)]),
        time_column=source.time_column,
        block=source.block,
        files=source.files,
        has_fields=rows.has_fields,
        steady=source.steady,
        diverged=bool(times[-1] < rows.times[-1]),
    )
