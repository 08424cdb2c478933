"""All that a run needs to know of a model without loading it."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from steer.errors import SteerError
from steer.forecasting.history import starts_late
from steer.forecasting.world.setting import Setting
from steer.series import Array, Point, Series
from steer.stopping.decision import needs_runs
from steer.stopping.grid import Grid
from steer.stopping.measures import Quantity
from steer.study.record import reached
from steer.study.spec import Spec

MODEL_VERSION = 2  # raise it when stored arrays change their meaning: studies then retrain
FIRST_CHECKPOINT = 2  # the stages before it see no row and one row, and never stop a run


def spec_digest(spec: Spec) -> str:
    """Of all in study.yaml that a model or its threshold depends on."""
    kinds = {name: (p.scale, p.choices) for name, p in spec.parameters.items()}
    stopping = spec.stopping.risk, spec.stopping.after
    parts = MODEL_VERSION, kinds, spec.time, spec.quantities, stopping, spec.surrogate
    world = spec.world.model_dump(exclude_defaults=True) or ""
    return hashlib.sha256(f"{parts!r}{world}".encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Axis:
    """How a parameter becomes coordinates between about -1 and 1."""

    name: str
    choices: tuple[str, ...] = ()
    log: bool = False
    low: float = 0.0
    high: float = 1.0

    def coordinates(self, value: float | str) -> list[float]:
        if self.choices:
            return [float(value == choice) for choice in self.choices]
        low, high, x = self.low, self.high, float(value)
        if self.log:
            low, high, x = np.log(np.maximum([low, high, x], 1e-6 * low))
        return [(2 * x - low - high) / (high - low or 1.0)]


@dataclass(frozen=True)
class ModelMetadata:
    spec_digest: str
    quantities: tuple[Quantity, ...]
    shapes: dict[str, tuple[int, ...]]  # of one row of each quantity
    axes: tuple[Axis, ...]
    grid: Grid
    experts: tuple[str, ...]
    risk: float
    runs: int  # trained on
    evidence: float  # the same, in whole runs
    calibration_runs: int
    missing: int  # calibration runs still needed
    calibrated_since: float | None = None  # the pause that it answers
    case: int = 1
    launches: dict[str, float] = field(default_factory=dict)  # of the runs that it learned from
    cut_off: tuple[str, ...] = ()  # interrupted runs, that it counts as wrongly forecast
    threshold: float = 0.0
    worst_miss: str = ""
    seconds: float = 0.0
    world: Setting | None = None

    @property
    def can_stop(self) -> bool:
        return not self.missing

    @property
    def steady(self) -> bool:
        return self.quantities[0].steady

    def coordinates(self, point: Point) -> Array:
        return np.array([c for axis in self.axes for c in axis.coordinates(point[axis.name])])

    def check_shapes(self, rows: Series) -> None:
        for name, values in rows.values.items():
            if values.shape[1:] != self.shapes[name]:
                raise SteerError(
                    f"{name} has the shape {values.shape[1:]} at each time, and in the study's "
                    f"runs {self.shapes[name]}; give it on the same grid"
                )

    def obstacle(self, rows: Series, end: float, earliest: float) -> str:
        """Why these rows cannot be stopped, whatever the forecast."""
        if self.missing:
            return f"the study {needs_runs(self.missing)}"
        if len(rows) > 1 and reached(
            rows.times[0], rows.times[-1], np.diff(rows.times[-2:])[0], end
        ):
            return "the run is at its end"
        if rows.broke() or (len(rows) and not rows.finite().any()):
            return "a row holds something that is not a number"
        if len(rows) and starts_late(rows.numbers().times[0], self.grid.start, end):
            return (
                f"this run starts at {rows.times[0]:g} and the finished ones at "
                f"{self.grid.start:g}, so it looks like a restart"
            )
        if len(rows) and self.grid.start < earliest and rows.times[-1] < earliest:
            return f"no run is stopped before {earliest:g}"
        return ""


def block_obstacle(block: int | None, final: int | None) -> str:
    """Rows of an earlier block of a log are equilibration, however like the real ones they look."""
    if block is None or block == final:
        return ""
    if not final:
        return "steer has yet to see a run of this solver finish, to learn which block is the last"
    return f"these rows are of block {block}, and runs end in block {final}"
