"""Tries a trained world model on the runs that were held out, one at a time, and calibrates it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steer.forecasting import territory
from steer.forecasting.bookkeeping import ledger_of, with_threshold
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.examples import GriddedRun
from steer.forecasting.metadata import ModelMetadata
from steer.forecasting.score import Expectation
from steer.forecasting.trials import Trials
from steer.forecasting.world import footprint
from steer.forecasting.world.drawing import Drawing, drawn, whereabouts
from steer.forecasting.world.model import Factors, WorldModel
from steer.forecasting.world.scenes import scene_of
from steer.series import Array, flat
from steer.stopping import calibration, measures, tolerances
from steer.stopping.replay import CalibrationTable
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

_INFLATION_RUNS, _INFLATION_MEMBERS = 10, 7


@dataclass(frozen=True)
class Trial:
    """Of one run, or stacked. Where it broke or never got to a stage, the misses are infinite."""

    doubt: Array  # stage, quantity
    error: Array  # stage, quantity; in the tolerance's unit, like the next two
    held: Array  # the error of holding the last row
    answer: Array  # the error in the run's answer
    width: Array  # the narrowest band, of the drawing's shape, that holds the truth
    stated: Array  # the tolerance that the forecast would have stated
    allowed: Array  # the tolerance that it is judged by


def tried(
    world: WorldNetwork, card: ModelMetadata, run: GriddedRun, broke: bool, stages: Sequence[int]
) -> Trial:
    found = np.full((7, len(card.grid.lengths), len(card.quantities)), np.inf)
    found[-2:] = [quantity.tolerance for quantity in card.quantities]
    scene = scene_of(card, run)
    for stage in (stage for stage in stages if stage < len(run.seen)):
        drawing = drawn(world, card, scene, run.times, card.grid.lengths[stage])
        found[0, stage] = drawing.doubt
        for number in range(0 if broke else len(card.quantities)):
            found[1:, stage, number] = _misses(card, run, stage, drawing, number)
    return Trial(*np.where(np.isnan(found), np.inf, found))


def _misses(
    card: ModelMetadata, run: GriddedRun, stage: int, drawing: Drawing, number: int
) -> list[float]:
    """On the solver's own rows."""
    quantity, times, seen = card.quantities[number], run.rows.times, int(run.seen[stage])
    later, truth = run.times[card.grid.lengths[stage] :], flat(run.rows.values[quantity.name])
    ahead = later > (times[seen - 1] if seen else -np.inf)
    if not ahead.any():
        return [0.0] * 4 + [quantity.tolerance] * 2
    later, rest = later[ahead], flat(drawing.mean[..., number])[ahead]
    spread = flat(drawing.spread[..., number])[ahead]
    held = np.broadcast_to(truth[seen - 1], rest.shape) if seen else rest
    error, if_held = (
        float(measures.error(quantity, times, truth, seen, later, r)) for r in (rest, held)
    )
    at_end = abs(rest[-1].mean() - truth[-1].mean())
    off = measures.miss(times, truth, seen, later, rest)
    width = (off / spread[np.searchsorted(later, times[seen:]).clip(max=len(later) - 1)]).max()
    answer = at_end if quantity.measure in measures.AT_THE_END else error
    amounts = tolerances.of_forecasts(quantity, times, truth, seen, later, rest)
    return [error, if_held, answer, width, *map(float, amounts)]


def calibrated(
    world: WorldNetwork,
    card: ModelMetadata,
    held: Sequence[TrainingRun],
    usual_mask: Array,
    report: Callable[[float], None],
) -> tuple[WorldModel, CalibrationTable]:
    inflations: list[Array] = []
    trials, places = [], []
    for lesson in held:
        run = lesson.example(card)
        trials.append(tried(world, card, run, lesson.broke, range(len(card.grid.lengths))))
        scene = scene_of(card, run)
        places.append((run.coordinates, whereabouts(world, scene), scene.mask))
        if lesson.whole and len(inflations) < _INFLATION_RUNS:
            inflations.append(_inflations(world, scene))
        report(len(trials) / len(held))
    found = Trial(
        *(np.stack(part) for part in zip(*(vars(t).values() for t in trials), strict=True))
    )
    members = np.flatnonzero([lesson.calibrates for lesson in held])
    points, rows, solids = (np.stack(part)[members] for part in zip(*places, strict=True))
    known, strange = territory.survey(points, rows, card.grid.lengths)
    covered, odd = footprint.survey(solids)
    ledger = _ledger(card, held, found, members, strange | odd[:, None])
    card = with_threshold(replace(card, calibration_runs=len(members)), ledger)
    whole = np.array([lesson.whole for lesson in held])
    factors = _factors(card, found, whole, max(lesson.end for lesson in held), inflations)
    return WorldModel(card, world, factors, known, covered, usual_mask), ledger


def _error_factor(found: Trial, runs: NDArray[np.bool_]) -> Array:
    """As stage, quantity: these runs' errors over their doubts. With none to go by, it is 1."""
    errors, doubts = found.error[runs] / found.allowed[runs], found.doubt[runs]
    known = np.isfinite(errors) & np.isfinite(doubts)
    error, doubt = (np.where(known, values, 0).sum(0) for values in (errors, doubts))
    return np.asarray(np.divide(error, doubt, out=np.ones_like(error), where=error > 0))


def _ledger(
    card: ModelMetadata,
    held: Sequence[TrainingRun],
    found: Trial,
    members: NDArray[np.int64],
    strange: NDArray[np.bool_],
) -> CalibrationTable:
    """Each run is scored with the factor that the others give."""
    parts = []
    for index, lesson in enumerate(held):
        run, one = lesson.example(card), np.s_[index : index + 1]
        scores = found.doubt[one] * _error_factor(found, np.arange(len(held)) != index)
        reached = np.arange(len(card.grid.lengths))[None] < len(run.seen)
        errors = np.stack([found.error[one], found.held[one]], -1)
        clues, stated, allowed, widths = (
            part[one][..., None].repeat(2, -1)
            for part in (found.doubt, found.stated, found.allowed, found.width)
        )
        trials = Trials(reached, clues, errors, stated, allowed, widths)
        expected = Expectation(np.zeros(scores.shape, int), scores, np.ones(scores.shape))
        own = np.zeros(int(lesson.calibrates), int)
        parts.append(ledger_of(card, [run], trials, expected, own, strange[members == index]))
    return CalibrationTable.joined(parts)


def _factors(
    card: ModelMetadata,
    found: Trial,
    whole: NDArray[np.bool_],
    end: float,
    inflations: Sequence[Array],
) -> Factors:
    """All quantities' usual widths grow by one factor, so that their bands hold together."""
    usual = np.median(found.width[whole], 0) + 1e-9
    width = usual * calibration.cover((found.width[whole] / usual).max(2), card.risk)[:, None]
    answers = np.where(np.isinf(found.answer), end - card.grid.start, found.answer)
    margin = calibration.cover((answers / found.doubt / found.stated)[whole], card.risk) + 1e-300
    nominal = (_INFLATION_MEMBERS - 1) / (_INFLATION_MEMBERS + 1)
    inflation = np.quantile(np.concatenate(inflations), nominal, 0)
    return Factors(_error_factor(found, whole), width, margin, inflation)


def _inflations(world: WorldNetwork, scene: Scene) -> Array:
    """As value, quantity: by how much the members' envelope must grow to hold each fluid value."""
    given = len(scene.frames) // 4
    members = world.members(replace(scene, frames=scene.frames[:given]), _INFLATION_MEMBERS)
    mean = members.mean(0)
    off = world.coarsened(scene.frames[given:]) - mean
    room = np.where(off > 0, members.max(0) - mean, mean - members.min(0))
    solid = world.coarsened(scene.mask[None, ..., None].astype(float))[0, ..., 0] > 0.5
    ratios = np.abs(off) / (room + 1e-9 * world.scale.numpy())
    return np.asarray(ratios[:, ~solid | solid.all()].reshape(-1, ratios.shape[-1])[::7])
