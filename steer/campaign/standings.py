"""How a study's runs stand towards a goal: which design is best, or which side each one is on."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from steer.campaign import plan as plans
from steer.campaign import versions as template_versions
from steer.campaign.plan import Plan
from steer.campaign.samplers.space import PointKey, point_key
from steer.series import Point
from steer.stopping.goal import Boundary, Goal, Optimum, is_answered
from steer.study import cases
from steer.study.io.results import RunResult
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store
from steer.study.writing import replacing

_FILE = ".goal.json"
_MOST_COMPARED = 1000  # runs on each side of a boundary: those whose answers are nearest to it


class Contest(msgspec.Struct, frozen=True):
    """A campaign's goal, and which of the study's runs take part. The study keeps the latest."""

    goal: Goal
    versions: frozenset[str]  # of the run template
    points: tuple[Point, ...] | None = None  # of a sweep; None for all in the parameters' ranges
    held: Point = {}  # the parameters that the search did not vary

    def save(self, study: Path) -> None:
        with replacing(study / _FILE) as draft:
            draft.write_bytes(msgspec.json.encode(self))

    @classmethod
    def latest(cls, study: Path, spec: Spec) -> Self | None:
        """None if no campaign has had a goal, or study.yaml has lost one of its quantities."""
        try:
            contest = msgspec.json.decode((study / _FILE).read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return contest if spec.quantities.keys() >= set(contest.goal.quantities) else None


class Standings:
    """The finished runs that take part in a contest, failed ones too, and the best so far.

    A forecast stands only until its point has been run again.
    """

    def __init__(self, spec: Spec, contest: Contest, runs: Iterable[RunResult] = ()) -> None:
        self.spec = spec.holding(contest.held)
        self.goal = contest.goal  # an optimum has the best answer so far
        self.leaders: list[RunResult] = []  # each run that was the best in its time
        self.left_out = 0  # runs at points that take no part
        self._runs: dict[str, RunResult] = {}  # by name
        self._forecasts_at: dict[PointKey, list[Record]] = defaultdict(list)
        self._sweep = {point_key(spec, {**spec.defaults, **one}) for one in contest.points or ()}
        for run in runs:
            self.add(run)

    @classmethod
    def of_records(
        cls, study: Path, spec: Spec, contest: Contest, records: Sequence[Record]
    ) -> Self:
        """`records` are all of the study's in launch order, as `today.records` gives them."""
        plan = Plan(goal=contest.goal, skip=spec.stopping.skip)
        done = plans.finished(spec, plan, records, contest.versions)
        done = list(filter(template_versions.unedited(study, contest.versions), done))
        comparable, store = _of_the_campaigns_cases(records, done), Store(study)
        return cls(spec, contest, (RunResult.of(spec, store, record) for record in comparable))

    def add(self, run: RunResult) -> None:
        """Enter a run that has ended."""
        if not self._takes_part(run.record.parameters):
            self.left_out += 1
            return
        forecasts = self._forecasts_at[point_key(self.spec, run.record.parameters)]
        for earlier in [one for one in forecasts if _is_same_trial(one, run.record)]:
            forecasts.remove(earlier)
            del self._runs[earlier.run]
        if run.source == "forecast":
            forecasts.append(run.record)
        self._runs[run.record.run] = run
        is_simulated = run.source == "simulated" and self.has_answers(run)
        if isinstance(self.goal, Optimum) and is_simulated and self.goal.is_new_best(run.answers):
            self.leaders.append(run)
            self.goal = replace(self.goal, best=run.answers[self.goal.objective])

    def _takes_part(self, point: Point) -> bool:
        if self._sweep:
            return point_key(self.spec, point) in self._sweep
        return all(one.admits(point[name]) for name, one in self.spec.parameters.items())

    def has_answers(self, run: RunResult) -> bool:
        """Whether the run gave a result, with an answer for each quantity of the goal."""
        return run.record.has_result and is_answered(self.goal, run.answers)

    @property
    def runs(self) -> list[RunResult]:
        return list(self._runs.values())

    @property
    def answered(self) -> list[RunResult]:
        return list(filter(self.has_answers, self.runs))

    @property
    def best(self) -> RunResult | None:
        """Of the runs that were simulated to their end and meet the constraints."""
        return self.leaders[-1] if self.leaders else None

    def contenders(self) -> list[RunResult]:
        """The runs whose forecast beats the best design.

        They were stopped before the study had this goal. The most promising one comes first.
        """
        goal = self.goal
        if not isinstance(goal, Optimum):
            return []
        forecast = (run for run in self.answered if run.source == "forecast")
        ahead = [run for run in forecast if goal.looks_best(run.answers)]
        return sorted(ahead, key=lambda run: goal.loss(run.answers[goal.objective].number))

    def still_matter(self) -> list[RunResult]:
        """The pruned runs whose bounds do not rule them out, as after a change of goal."""
        pruned = (run for run in self.answered if run.record.status == "pruned")
        return [run for run in pruned if not self.goal.why_irrelevant(run.answers)]

    def nearest(self) -> RunResult | None:
        """The run that misses the constraints least, at the worst that its bounds allow."""
        runs = self.answered
        if not (runs and isinstance(self.goal, Optimum)):
            return None
        misses = np.zeros(len(runs))
        for constraint in self.goal.constraints:
            answers = [run.answers[constraint.quantity] for run in runs]
            finite = [answer.number for answer in answers if math.isfinite(answer.number)]
            spread = float(np.ptp([*finite, constraint.limit])) or 1.0
            misses += [max(0, *map(constraint.excess, one.bounds)) / spread for one in answers]
        return runs[int(misses.argmin())]

    def on_side(self, side: str | None) -> list[RunResult]:
        """The runs "above" or "below" a boundary's limit or, with None, too near it to tell."""
        goal = self.goal
        assert isinstance(goal, Boundary)
        return [run for run in self.answered if goal.side(run.answers) == side]

    def closest_pair(self) -> tuple[RunResult, RunResult] | None:
        """The run below a boundary's limit and the run above it whose parameters differ least."""
        from scipy.spatial.distance import cdist  # slow to import, and only this needs it

        goal, scales = self.goal, self.spec.scales
        assert isinstance(goal, Boundary)

        def gap(run: RunResult) -> float:
            return abs(run.answers[goal.quantity].number - goal.limit)

        def place(run: RunResult) -> list[float]:
            return [x for one in scales for x in one.coordinates(run.record.parameters[one.name])]

        below, above = (
            sorted(self.on_side(s), key=gap)[:_MOST_COMPARED] for s in ("below", "above")
        )
        if not (below and above):
            return None
        distances = cdist([*map(place, below)], [*map(place, above)])
        row, column = divmod(int(distances.argmin()), len(above))
        return below[row], above[column]


def _is_same_trial(one: Record, other: Record) -> bool:
    """Of two runs at one point. A sweep's repeats are told apart by their seeds."""
    return not (one.campaign and other.campaign) or one.campaign.seed == other.campaign.seed


def _of_the_campaigns_cases(records: Sequence[Record], done: Collection[Record]) -> list[Record]:
    """A run from outside a campaign competes only with campaign runs of its own case."""
    ours = {record.run for record in done if record.campaign and record.has_result}
    groups = (runs for runs in cases.by_case(records).values() if any(r.run in ours for r in runs))
    alike = {record.run for runs in groups for record in runs}
    return [record for record in done if record.campaign or record.run in alike or not ours]
