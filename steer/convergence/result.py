"""The result of a convergence study. The fields' names are the keys of its JSON."""

import hashlib
import logging
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec import Struct

from steer.convergence.steps import GridStep
from steer.study.writing import replacing

log = logging.getLogger("steer")

FOLDER = "convergence"
_NEGLIGIBLE = 1e-100  # a value this much smaller than an amount is zero beside it

Kind = Literal["monotone", "oscillatory", "divergent", "converged"]
Method = Literal["richardson", "least squares", "learned"]


class UnusableGrids(ValueError):
    """No method can find a limit from these grids. The caller adds where they came from."""


class Estimate(Struct, frozen=True, kw_only=True):
    """The limit that one method finds from one quantity's values on several grids."""

    kind: Kind
    method: Method = "richardson"
    order: float | None = None
    limit: float | None = None  # None if divergent
    uncertainty: float | None = None  # limit ± this, in the quantity's unit
    gci: float | None = None  # a share of the finest grid's value; None if that is zero
    notes: tuple[str, ...] = ()

    def with_notes(self, *notes: str) -> Self:
        return msgspec.structs.replace(self, notes=(*self.notes, *notes))


class ResultGrid(Struct, frozen=True):
    """One of the grids that a result rests on, with the run that solved it."""

    steps: dict[str, float]  # as the table or the study has them: sizes, or counts of cells
    run: str | None = None
    core_seconds: float | None = None  # for the whole run, also if it was stopped
    forecast: bool = False  # its values rest on forecast rows


class AlongStep(Struct, frozen=True):
    """A quantity's values as one step goes from fine to coarse and the others are held."""

    steps: list[float]  # sizes
    values: list[float]
    estimate: Estimate  # the one to believe
    celik: Estimate | None = None
    least_squares: Estimate | None = None


class Trajectory(Struct, frozen=True):
    """A quantity's limit at every time; for a field, that of its spatial mean."""

    times: list[float]
    limit: list[float]
    band: list[float]  # limit ± this
    finest: list[float]  # the finest grid's values


class QuantityResult(Estimate, frozen=True, kw_only=True):
    """One quantity's limit in all steps. With several steps, `order` is the first one's."""

    values: list[float | None]  # on each grid; None is a level that is never reached
    along: dict[str, AlongStep] = msgspec.field(default_factory=dict)  # by step
    trajectory: Trajectory | None = None
    target: float | None = None  # for the uncertainty, in the quantity's unit
    target_met: bool | None = None


class NextGrid(Struct, frozen=True):
    """The finer grid that is worth running next, with its expected cost and gain."""

    steps: dict[str, float]
    core_seconds: float | None  # None where the runs' costs are not known
    uncertainty: dict[str, float]  # expected with it, by quantity


class Result(Struct, frozen=True, kw_only=True):
    """The limits of all quantities at one point, as `steer converge` prints and keeps them."""

    over: tuple[GridStep, ...]
    parameters: dict[str, float | str] = {}  # that were held
    learned: bool = False
    grids: list[ResultGrid]  # finest first
    quantities: dict[str, QuantityResult]
    target_met: bool | None = None  # None without a target
    next_grid: NextGrid | None = None
    notes: tuple[str, ...] = ()

    def with_notes(self, *notes: str) -> Self:
        return msgspec.structs.replace(self, notes=(*self.notes, *notes))


def share(amount: float, value: float) -> float | None:
    """The amount as a share of the value; None if the value is zero."""
    return amount / abs(value) if abs(value) > _NEGLIGIBLE * amount else None


def save(study: Path, result: Result) -> None:
    """Keep the result, in place of the last one for the same parameters, steps and method."""
    question = msgspec.json.encode([result.over, result.parameters], order="sorted")
    stem = "learned" if result.learned else "ladder"
    path = study / FOLDER / f"{stem}-{hashlib.sha256(question).hexdigest()[:12]}.json"
    try:
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(msgspec.json.encode(result))
    except OSError as error:  # a reader may have no right to write
        log.warning("the result is not kept in %s: %s", path.parent, error.strerror)


def load(study: Path) -> list[Result]:
    """The results that a study keeps, newest first. One that cannot be read gets a warning."""
    found = []
    for path in (study / FOLDER).glob("*.json"):
        try:
            result = msgspec.json.decode(path.read_bytes(), type=Result)
            found.append((path.stat().st_mtime_ns, result))
        except (OSError, msgspec.DecodeError) as error:
            log.warning("skipping %s, which cannot be read: %s", path, error)
    return [result for _, result in sorted(found, key=lambda pair: -pair[0])]
