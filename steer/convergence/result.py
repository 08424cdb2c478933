"""The result of a convergence study, as it is printed and as a study keeps it."""

import hashlib
import logging
from pathlib import Path

import msgspec
from msgspec import Struct

from steer.convergence.estimate import Estimate
from steer.convergence.steps import Step
from steer.study.atomic import replacing

log = logging.getLogger("steer")

FOLDER = "convergence"


class Grid(Struct, frozen=True):
    steps: dict[str, float]  # as the table or the study has them: steps, or counts of cells
    run: str | None = None
    core_seconds: float | None = None  # for the whole run, also if it was stopped
    forecast: bool = False  # its values rest on forecast rows


class Along(Struct, frozen=True):
    """A quantity against one step, from fine to coarse: one curve of the log-log plot."""

    steps: list[float]
    values: list[float]
    estimate: Estimate  # with the other steps held
    celik: Estimate | None = None
    least_squares: Estimate | None = None


class Trajectory(Struct, frozen=True):
    """A quantity's limit at every time; for a field, that of its spatial mean."""

    times: list[float]
    limit: list[float]
    band: list[float]  # limit ± this
    finest: list[float]


class Outcome(Estimate, frozen=True, kw_only=True):
    """One quantity. With several steps, `order` is the first one's."""

    values: list[float | None]  # on each grid; None is a level that is never reached
    along: dict[str, Along] = msgspec.field(default_factory=dict)  # by step
    trajectory: Trajectory | None = None
    target: float | None = None  # for the uncertainty, in the quantity's unit
    target_met: bool | None = None


class NextGrid(Struct, frozen=True):
    steps: dict[str, float]
    core_seconds: float | None  # None where the runs' costs are not known
    uncertainty: dict[str, float]  # expected with it, by quantity


class Result(Struct, frozen=True, kw_only=True):
    over: tuple[Step, ...]
    parameters: dict[str, float | str] = {}  # that were held
    learned: bool = False
    grids: list[Grid]  # finest first
    quantities: dict[str, Outcome]
    target_met: bool | None = None  # None without a target
    next_grid: NextGrid | None = None
    notes: tuple[str, ...] = ()

    def noting(self, *notes: str) -> "Result":
        return msgspec.structs.replace(self, notes=(*self.notes, *notes))


def save(study: Path, result: Result) -> None:
    """In place of the last result for the same parameters, steps and method."""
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
