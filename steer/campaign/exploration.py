"""The next points of an exploration: a Sobol warm-up, and then the sampler's choice."""

import itertools
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from steer.campaign import plan as plans
from steer.campaign.plan import Sampler
from steer.campaign.space import Space
from steer.series import Array, Point, flat, interpolate, joined
from steer.stopping.calibration import runs_needed
from steer.study.record import Record, Run
from steer.study.spec import Spec
from steer.study.store import Store

CANDIDATES = 1024
MOST_AT_ONCE = 128  # chosen by the sampler; more than that at one time are Sobol points
_TIMES, _CELLS = 16, 32  # that stand for a run


class Explorer:
    """Knows no file, so that it can be simulated."""

    def __init__(self, spec: Spec, sampler: Sampler, seed: int = 0) -> None:
        self.space, self._spec, self._sampler, self._seed = Space(spec), spec, sampler, seed
        self._warm_up = max(runs_needed(spec.stopping.risk) + 1, 2 * self.space.size)
        self._next = 0  # in the Sobol sequence
        self._tried: set[plans.Key] = set()
        self._known: dict[str, tuple[list[float], Array | None, float]] = {}

    def knows(self, run: str) -> bool:
        return run in self._known

    def learn(self, run: Run) -> None:
        record = run.record
        self._tried.add(plans.key(self._spec, record.parameters))
        outcome = _outcome(self._spec, run) if record.fruitful else None
        self._known[record.run] = (
            self.space.coordinates(record.parameters),
            outcome,
            record.core_seconds,
        )

    def choose(self, pending: Sequence[Point], count: int) -> list[Point]:
        self._tried |= {plans.key(self._spec, point) for point in pending}
        results = sum(outcome is not None for _, outcome, _ in self._known.values())
        warm = results >= self._warm_up // 2 and len(self._known) + len(pending) >= self._warm_up
        chosen = self._adaptive(pending, count) if warm and self._sampler == "adaptive" else []
        self._tried |= {plans.key(self._spec, point) for point in chosen}
        return chosen + self._sobol(count - len(chosen)) if len(chosen) < count else chosen

    def _sobol(self, count: int) -> list[Point]:
        """Fewer, if the parameters are choices alone and those have run out."""
        found: list[Point] = []
        ahead = self.space.shares(self._next, len(self._tried) + count + CANDIDATES, self._seed)
        for point in map(self.space.point, ahead):
            self._next += 1
            if (key := plans.key(self._spec, point)) not in self._tried:
                self._tried.add(key)
                found.append(point)
            if len(found) == count:
                break
        return found

    def _adaptive(self, pending: Sequence[Point], count: int) -> list[Point]:
        from steer.campaign import sampler  # scikit-learn takes a second to import

        offered = self.space.sobol(0, CANDIDATES, self._seed + 1 + len(self._tried))
        fresh = {plans.key(self._spec, point): point for point in offered}
        if not (candidates := [point for key, point in fresh.items() if key not in self._tried]):
            return []
        places, outcomes, costs = zip(*self._known.values(), strict=True)
        blank = np.full((len(self._spec.quantities), _TIMES, _CELLS), np.nan)
        curves = np.array([blank if outcome is None else outcome for outcome in outcomes])
        spread = np.nanmax(curves, (0, 2, 3)) - np.nanmin(curves, (0, 2, 3))
        curves /= np.where(spread > 0, spread, 1)[:, None, None]
        priced = np.array(costs)  # an imported run has no cost
        priced[priced == 0] = np.median(priced[priced > 0]) if priced.any() else 1.0
        evidence = sampler.Evidence(np.array(places), curves.reshape(len(curves), -1), priced)
        flying, where = (
            np.reshape([self.space.coordinates(p) for p in points], (-1, len(places[0])))
            for points in (pending, candidates)
        )
        return [
            candidates[n] for n in sampler.choose(evidence, flying, where, min(count, MOST_AT_ONCE))
        ]


class Exploration(Explorer):
    """An explorer that reads a study's runs."""

    def __init__(self, study: Path, spec: Spec, sampler: Sampler, recipes: Collection[str]) -> None:
        super().__init__(spec, sampler)
        self._store, self._recipes = Store(study), recipes

    def next_points(
        self, records: Sequence[Record], pending: Sequence[Point], count: int
    ) -> list[Point]:
        done = plans.finished(self._spec, plans.Plan(), records, self._recipes)
        for record in itertools.filterfalse(lambda record: self.knows(record.run), done):
            if self._sampler == "sobol":  # it needs no rows
                self._tried.add(plans.key(self._spec, record.parameters))
            elif run := self._store.load(record.run):
                self.learn(run)
        return self.choose(pending, count)


def _outcome(spec: Spec, run: Run) -> Array:
    """As quantity, time, cell. A stopped run's forecast stands in for its rest, to choose by."""
    rows, record, forecast = run.rows.numbers(), run.record, run.forecast
    at, curves = np.linspace(rows.times[0], record.end, _TIMES + 2)[2:], []
    for name, column in spec.columns.items():
        stored = record.stored_as(name, column) or name
        times, values = rows.times, flat(rows.values[stored])
        if forecast and record.status == "stopped":
            rest = flat(forecast.mean[stored])[1:]
            times, values = joined(times, values, forecast.times[1:], rest)
        cells = np.random.default_rng(0).permutation(max(values.shape[1], _CELLS))[:_CELLS]
        curves.append(interpolate(at, times, values[:, cells % values.shape[1]]))
    return np.array(curves)
