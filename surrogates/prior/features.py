"""All that the network is told: the candidates, and a description of the run and of them.

Values are in the curve's unit, and are counted from its last value. Arrays begin with the axes
batch, curve.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from surrogates.prior import analogues, extrapolation
from surrogates.prior.analogues import REGRESSIONS, Regressions
from surrogates.prior.curves import BEHAVIOURS, FEWEST_SEEN, Array, Curves, Question

LARGEST = 1000.0  # units: no candidate goes further
_LARGEST_SEEN = 1e7  # units
_PROBES = np.array([0.08, 0.25, 0.55, 1.0])  # shares of the rest, at which candidates are compared
_LAGS = np.array([1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 50, 70, 100, 140, 200]) / 200  # of a run
_PARTS = 8  # of the nodes so far
_KNOWN_FEATURES = 228


@dataclass(frozen=True)
class _Candidates:
    """Forecasts from the first nodes of a run."""

    rests: Array  # candidate, later node
    # Only where there are known runs:
    missed: dict[str, Array] | None = None  # known run, later node: by each extrapolation
    regressions: Regressions | None = None
    warp_notes: Array | None = None

    @classmethod
    def of(cls, past: Array, known: Array, points: Array) -> Self:
        seen, nodes = past.shape[-1], known.shape[-1]
        runs = np.concatenate([known[..., :seen], past[..., None, :]], -2)
        simple = extrapolation.of_any_run(runs, nodes - seen)
        own = {name: rest[..., -1, :] for name, rest in simple.items()}
        rests = [*own.values(), *extrapolation.of_the_run(past, nodes - seen)]
        if not known.size:
            rests += [own[name] for _, name in REGRESSIONS] + [own["last value"]]
            return cls(_stacked(rests))
        missed = {name: known[..., seen:] - rest[..., :-1, :] for name, rest in simple.items()}
        regressions = Regressions.of(runs, points, nodes)
        for number, (_, name) in enumerate(REGRESSIONS):
            weights = regressions.weights[:, :, number, None]
            rests.append(own[name] + (weights @ missed[name])[..., 0, :])
        warped, notes = analogues.warped(past, known, regressions.distances.argsort(-1))
        return cls(_stacked([*rests, warped]), missed, regressions, notes)


def _stacked(rests: list[Array]) -> Array:
    return np.asarray(np.stack(rests, -2).clip(-LARGEST, LARGEST))


def describe(question: Question) -> tuple[Array, Array]:
    """The features, and the candidates as batch, curve, candidate, later node."""
    last, unit = question.run.values[..., -1], question.unit
    run = _bounded(question.run.in_units(last, unit))
    known = _bounded(question.known.in_units(last[..., None], unit[..., None]))
    case = np.pad(question.borrowed, ((0, 0), (0, 1)))[..., None]
    points = np.concatenate([question.points, case], -1)
    points = points - points.mean(1, keepdims=True)

    now = _Candidates.of(run.values, known.values, points)
    before = max(question.seen - max(question.seen // 6, question.nodes // 40, 1), FEWEST_SEEN)
    earlier = _Candidates.of(run.values[..., :before], known.values, points).rests
    weights = question.window_weights
    parts = [
        *_setting(question),
        *_recent_shape(run.values, question.nodes),
        *_fluctuation(run),
        *_comparison(now.rests, weights),
        *_track_record(earlier, now.rests, run.values[..., before:]),
    ]
    own = _side_by_side(parts, last.shape)
    of_known = np.zeros((*last.shape, _KNOWN_FEATURES))
    if known.values.size:
        parts = [*_left_out_errors(now, weights), *_known_runs(question, run, known, now, points)]
        of_known = _side_by_side(parts, last.shape)
    return np.concatenate([own, of_known], -1), now.rests


def _bounded(curves: Curves) -> Curves:
    return Curves(*(array.clip(-_LARGEST_SEEN, _LARGEST_SEEN) for array in vars(curves).values()))


def _side_by_side(parts: list[Array], shape: tuple[int, ...]) -> Array:
    return np.concatenate([part.reshape(*shape, -1) for part in parts], -1)


def _signed(values: Array) -> Array:
    """Tells apart sizes from a tenth of a unit up."""
    return np.asarray(np.arcsinh(5 * values) / 3)


def _size(values: Array, smallest: float = 3e-3) -> Array:
    return np.asarray(np.log(np.abs(values) + smallest) / 3)


def _ratio(new: Array, old: Array) -> Array:
    return np.asarray(np.arcsinh(3 * np.log((np.abs(new) + 1e-9) / (np.abs(old) + 1e-9))) / 2)


def _setting(question: Question) -> list[Array]:
    seen, nodes, last = question.seen, question.nodes, question.run.values[..., -1]
    known, own = question.borrowed.shape[1], (~question.borrowed).sum(1)[:, None]
    numbers: list[Array | float] = [
        2 * seen / nodes - 1,
        math.log(seen / nodes),
        6 / seen,
        math.log(nodes / 100),
        math.log1p(known) / 2,
        float(known == 0),
        np.log1p(own) / 2,
        1 / (1 + own),
        1 / last.shape[1],
        np.log(question.window),
        question.window_weights.sum(-1),
        (question.source != np.arange(last.shape[1])) * 1.0,
        _signed((last - last[:, question.source]) / question.unit),
        *(1.0 * (question.behaviour[:, None] == index) for index in range(len(BEHAVIOURS))),
    ]
    zeros = np.zeros(last.shape)
    return [zeros + number for number in numbers]


def _recent_shape(past: Array, nodes: int) -> list[Array]:
    """Looking back from the last node, in more detail near it."""
    backwards = past[..., ::-1]
    seen = past.shape[-1]
    lags = np.minimum(np.ceil(_LAGS * nodes).astype(int), seen - 1)
    slopes = backwards[..., lags - 1] - backwards[..., lags]
    spans = np.maximum.accumulate(backwards, -1) - np.minimum.accumulate(backwards, -1)
    parts = [_signed(backwards[..., lags]), _size(slopes, 1e-7) / 2, _signed(spans[..., lags])]
    for share in (0.0, 0.04, 0.1, 0.2):  # whether the changes grow or shrink, and keep their sign
        size = max(int(share * seen), 1)
        changes = -np.diff(backwards[..., np.minimum(size * np.arange(5), seen - 1)], axis=-1)
        parts += [_ratio(changes[..., :-1], changes[..., 1:]), np.sign(changes)]
    return parts


def _fluctuation(run: Curves) -> list[Array]:
    """The noise at each time scale, and how the mean and the swing have moved."""
    past, seen = run.values, run.values.shape[-1]
    parts = []
    for share in (0.1, 0.3, 0.7):
        length = min(max(int(share * seen), 4), seen)
        recent = past[..., -length:]
        steps = np.diff(recent, axis=-1)
        travelled = np.abs(steps).mean(-1) + 1e-12
        bending = np.abs(np.diff(steps, axis=-1)).mean(-1)
        parts += [
            _size(bending, 1e-5),
            _size(bending / travelled, 1e-3),
            3 * (steps[..., 1:] * steps[..., :-1] < 0).mean(-1),
            (steps == 0).mean(-1),
            steps.mean(-1) / travelled,
            _size(recent.std(-1)),
            _signed(run.above[..., -length:].max(-1)),
            _signed(run.below[..., -length:].max(-1)),
        ]
    parts += _scatter(past[..., seen // 4 :], (math.inf, 48, 24, 12, 6, 3))

    size = max(seen // _PARTS, 2)
    firsts = np.linspace(0, seen - size, _PARTS).astype(int)
    in_parts = firsts[:, None] + np.arange(size)  # part, node
    level = past[..., seen // 2 :].mean(-1, keepdims=True)
    means = past[..., in_parts].mean(-1) - level
    swings = (past + run.above)[..., in_parts].max(-1) - (past - run.below)[..., in_parts].min(-1)
    strays = (run.above + run.below)[..., in_parts].mean(-1)
    noise = past[..., seen // 2 :].std(-1, keepdims=True) + 1e-9
    return [
        *parts,
        _signed(means),
        np.arcsinh(means / noise),
        _size(swings, 1e-4),
        _ratio(swings[..., 1:], swings[..., :-1]),
        _size(strays, 1e-4),
    ]


def _scatter(curves: Array, counts: tuple[float, ...]) -> list[Array]:
    """How far apart the means of neighbouring blocks are, with the curves cut into so many."""
    length = curves.shape[-1]
    sums = np.cumsum(np.concatenate([np.zeros_like(curves[..., :1]), curves], -1), -1)
    parts = []
    for blocks in counts:
        size = max(int(length / blocks), 1)
        means = (sums[..., size:] - sums[..., :-size]) / size
        parts.append(_size(np.sqrt(((means[..., size:] - means[..., :-size]) ** 2).mean(-1))))
    return parts


def _probes(steps: int) -> list[int]:
    return [math.ceil(share * steps) - 1 for share in _PROBES]


def _comparison(rests: Array, weights: Array) -> list[Array]:
    """Where the candidates go, and how they differ."""
    averages = rests @ weights[..., None]
    probed = np.concatenate([rests[..., _probes(rests.shape[-1])], averages], -1)
    middle = np.median(probed, -2, keepdims=True)
    roughness = np.abs(rests - rests.mean(-2, keepdims=True)).max(-1)
    return [_signed(middle), _signed(probed - middle), _signed(roughness)]


def _track_record(earlier: Array, now: Array, since: Array) -> list[Array]:
    """How the candidates of a little while ago have fared, and how far they were revised."""
    count = since.shape[-1]
    misses = earlier[..., :count] - since[..., None, :]
    return [
        _size(np.abs(misses).max(-1, initial=0)),
        _signed(misses.sum(-1) / max(count, 1)),
        _signed(earlier[..., -1] - now[..., -1]),
    ]


def _left_out_errors(now: _Candidates, weights: Array) -> list[Array]:
    """How each regression does on a known run that it is not given, and what it expects here."""
    assert now.missed and now.regressions and now.warp_notes is not None
    fit = now.regressions
    probed = {
        name: np.concatenate([miss[..., _probes(miss.shape[-1])], miss @ weights[..., None]], -1)
        for name, miss in now.missed.items()
    }
    targets = np.stack([probed[name] for _, name in REGRESSIONS], 2)  # regression, run, probe
    solved = fit.inverse @ targets
    errors = np.abs(solved / np.diagonal(fit.inverse, axis1=-2, axis2=-1)[..., None])
    worst, of_average = errors[..., :-1].max(-1), errors[..., -1]
    expected = np.sqrt(fit.variance[..., None] * (solved * targets).mean(-2).clip(0))
    nearness = 1 / (fit.distances + 1e-3) ** 2
    nearness = (nearness / nearness.sum(-1, keepdims=True))[:, :, None]
    plain = np.abs(np.stack(list(probed.values()), 2))
    return [
        _size(expected[..., :-1].max(-1)),
        _size(expected[..., -1]),
        _size(worst).mean(-1),
        _size(worst.max(-1)),
        _size(of_average.mean(-1)),
        _size(np.linalg.norm(fit.weights * worst, axis=-1)),
        _size(np.linalg.norm(fit.weights, axis=-1), 0.1),
        _size(fit.variance / fit.prior_variance, 1e-5),
        _size((plain[..., :-1].max(-1) * nearness).sum(-1)),
        _size(plain[..., :-1].max((-2, -1))),
        _size((plain[..., -1] * nearness).sum(-1)),
        _size(now.warp_notes[..., 0], 1e-4),
        _signed(now.warp_notes[..., 1:]),
    ]


def _known_runs(
    question: Question, run: Curves, known: Curves, now: _Candidates, points: Array
) -> list[Array]:
    """What the known runs did next: the nearest two, and the least, middle and most of all."""
    assert now.regressions
    seen, values = question.seen, known.values
    rest = values[..., seen - 1 :] - values[..., seen - 1 : seen]
    steps, bends = np.abs(np.diff(values, axis=-1)), np.abs(np.diff(values, 2, axis=-1))
    lately = slice(max(seen - 1 - max(question.nodes // 25, 2), 0), seen - 1)
    past, strays = run.values[..., None, :], known.above + known.below
    apart = ((points[:, :-1] - points[:, -1:]) ** 2).sum(-1)
    usual = 2 * (points[:, :-1].var(1).sum(-1, keepdims=True)) + 1e-3
    own_step = np.abs(np.diff(past, axis=-1))[..., lately].max(-1)
    columns = [
        _signed(np.abs(rest).max(-1)),
        _signed(rest[..., -1]),
        _ratio(steps[..., seen - 1 :].max(-1), steps[..., lately].max(-1) + 1e-3),
        _signed(bends[..., seen - 2 :].max(-1)),
        _signed(strays[..., seen:].max(-1)),
        _signed(values[..., seen - 1]),
        _ratio(steps[..., lately].max(-1), own_step),
        _signed(np.ptp(values[..., :seen] - past, axis=-1)),
        _signed(np.ptp(values[..., question.nodes // 10 :], axis=-1)),
        _size(now.regressions.distances),
        _size(apart / usual)[:, None],
        1.0 * question.borrowed[:, None],
        *_scatter(values[..., question.nodes // 3 :], (math.inf, 24, 6, 3)),
    ]
    table = np.stack(np.broadcast_arrays(*columns), -1)  # known run, column
    order = now.regressions.distances.argsort(-1)[..., [0, min(1, table.shape[-2] - 1)]]
    ranked = np.sort(table, -2)[..., [0, table.shape[-2] // 2, -1], :]
    beyond = np.maximum(
        points[:, -1] - points[:, :-1].max(1), points[:, :-1].min(1) - points[:, -1]
    )
    outside = np.linalg.norm(beyond.clip(0), axis=-1, keepdims=True) / np.sqrt(usual)
    varying = np.log1p((np.ptp(points, axis=1) > 0).sum(-1, keepdims=True))
    of_points = np.stack([np.arcsinh(outside), varying], -1)
    return [
        np.take_along_axis(table, order[..., None], -2),
        ranked,
        np.broadcast_to(of_points, (*table.shape[:2], 2)),
        _signed(np.ptp(values, axis=(-2, -1))),
        _size(np.sqrt(usual))[:, [0] * table.shape[1]],
    ]
