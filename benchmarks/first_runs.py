"""The saved share and the wrong stops of a study's first runs, through `study.forecast`.

usage: python benchmarks/first_runs.py [PART]... [--known RUNS...] [--repeat TIMES]

  families    the four real families, with 2, 3, 10 and 20 known runs
  noisy       public turbulent runs, with 3
  no_history  single public runs, with a stated behaviour and no known run
  peers       the same trials under other tools' rules; needs the `benchmarks` extra
  hard        chaos, a late step, a sweep in order and a loose tolerance, with 2, 3 and 10
  borrowing   2 known runs, with and without a study whose coefficients are 5% off

The real runs are in the folder STEER_TEST_DATA. A run is asked about at every 2.5% of its length
until it may stop (every 5% in `no_history` and `peers`), and the stop is judged here against the
run's true rows. A cell is the mean saved share, and the share of runs that were stopped wrongly.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cores
import first_runs_families as sources
import first_runs_peers
import numpy as np
from first_runs_families import Family
from savings import FAMILIES, TOLERANCE
from studies import imported

from steer import Study
from steer.series import Array, Point, Series
from steer.stopping.forecast import Forecast
from steer.study.starter_spec import range_of

LOOKS = np.arange(2, 39) / 40  # shares of a run, from 5% to 95%
WINDOW = 0.25  # of a run, for `measure: average`
LOOSE_TOLERANCE = 0.08  # of a family's range
TRAINS_FROM = 19  # known runs; each draw of so many costs a training, so there are few
UNSEEN_RUNS = 3  # judged in each draw
TRAINED_DRAWS, TRAINED_UNSEEN_RUNS = 3, 20
FEWEST_PUBLIC_RUNS = 10
BORROWED_RUNS = 30

Runs = Sequence[tuple[Point, Series]]


@dataclass(frozen=True)
class Target:
    """What a stop must get right of one quantity."""

    measure: str  # max or average
    tolerance: float
    of_value: bool = False  # the tolerance is a share of the run's true average, not an amount

    def text(self) -> str:
        tolerance = f"{100 * self.tolerance:g}% of value" if self.of_value else self.tolerance
        return f"{{measure: {self.measure}, tolerance: {tolerance}}}"

    def miss(self, forecast: Forecast, name: str, rows: Series, seen: int) -> float:
        """The forecast's error in tolerances, from a whole run of which it saw the first rows."""
        times, truth = rows.times, rows.values[name]
        if self.measure == "max":
            ahead = np.interp(times[seen:], forecast.times, forecast.mean[name])
            return float(np.abs(ahead - truth[seen:]).max() / self.tolerance)
        since = times[-1] - WINDOW * np.ptp(times)
        late = np.append(since, times[times > since])
        average = np.trapezoid(np.interp(late, times, truth), late) / np.ptp(late)
        amount = self.tolerance * abs(average) if self.of_value else self.tolerance
        return float(abs(forecast.final[name].value - average) / amount)


@dataclass(frozen=True)
class Draw:
    """One study: the runs that it knows, and those that it is asked about."""

    text: str  # of study.yaml
    targets: Mapping[str, Target]
    known: Runs
    unseen: Runs
    borrowed: Runs = ()  # of another study


@dataclass(frozen=True)
class Case:
    """A row of a table: a family, and what is wanted of its runs."""

    family: Family
    targets: Mapping[str, Target]
    in_order_of: str = ""  # a parameter; the known runs are then those just before the judged one

    def draws(self, known: int, count: int, repeat: int) -> Iterator[Draw]:
        """Each draw has its own seed, so a larger `repeat` only adds to them."""
        judged = UNSEEN_RUNS
        if known >= TRAINS_FROM:
            count, judged = TRAINED_DRAWS, TRAINED_UNSEEN_RUNS
        elif self.in_order_of:
            count, judged = count * UNSEEN_RUNS, 1
        text = self._study_text()
        for order in self._orders(known, count * repeat):
            runs = self.family.runs(order[: known + judged])
            yield Draw(text, self.targets, runs[:known], runs[known:])

    def _orders(self, known: int, count: int) -> list[Any]:
        size = len(self.family)
        if not self.in_order_of:
            return [np.random.default_rng(seed).permutation(size) for seed in range(count)]
        sweep = np.argsort(self.family.parameters[self.in_order_of])
        firsts = np.random.default_rng(0).permutation(size - known)[:count]
        return [sweep[first:] for first in firsts]

    def _study_text(self) -> str:
        lines = ["parameters:"]
        lines += [f"  {name}: {range_of(runs)}" for name, runs in self.family.parameters.items()]
        lines += [f"time: {{end: {self.family.times[-1]}}}", "quantities:"]
        lines += [f"  {name}: {target.text()}" for name, target in self.targets.items()]
        return "\n".join(lines) + "\n"


def of_range(family: Family, measure: str, share: float = TOLERANCE) -> Case:
    """With this share of each quantity's range over the whole family, stated as an amount."""
    amounts = {name: share * float(np.ptp(runs)) for name, runs in family.values.items()}
    return Case(family, {name: Target(measure, amount) for name, amount in amounts.items()})


def real_cases(share: float = TOLERANCE) -> dict[str, Case]:
    return {
        name: of_range(sources.real(name), measure, share)
        for name, (measure, _) in FAMILIES.items()
    }


def judge(draw: Draw) -> list[tuple[float, float]]:
    """For each unseen run, the saved share and the largest error in tolerances."""
    with TemporaryDirectory() as folder:
        text = draw.text
        if draw.borrowed:
            imported(Path(folder, "old"), text, draw.borrowed)
            text += "borrow: [../old]\n"
        study = Study.open(imported(Path(folder, "new"), text, draw.known))
        return [first_stop(study, draw.targets, *run) for run in draw.unseen]


def first_stop(
    study: Study, targets: Mapping[str, Target], point: Point, rows: Series
) -> tuple[float, float]:
    shares = (rows.times - rows.times[0]) / np.ptp(rows.times)
    for seen in np.searchsorted(shares.round(9), LOOKS) + 1:
        so_far = rows[:seen]
        forecast = study.forecast(point, so_far.times, so_far.values)
        if forecast.stop:
            misses = [target.miss(forecast, name, rows, seen) for name, target in targets.items()]
            return float(1 - shares[seen - 1]), float(np.max(misses))
    return 0.0, 0.0


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def pair(saved: float, wrong: float) -> str:
    return f"{saved:.1%}, {wrong:.1%}"


@dataclass(frozen=True)
class Benchmark:
    """The parts. Each prints one table."""

    pool: Executor
    known: Sequence[int]  # the sizes of history, if not each part's own
    repeat: int

    def families(self) -> None:
        title = f"Real families. The tolerance is {TOLERANCE:.0%} of the family's range."
        self._by_history(title, real_cases(), (2, 3, 10, 20), draws=24, with_mean=True)

    def noisy(self) -> None:
        cases = {}
        for name, about in sources.public_index().items():
            for quantity, behaviour, tolerances in about["trials"]:
                if behaviour == "stationary" and about["runs"] >= FEWEST_PUBLIC_RUNS:
                    family = sources.public(name, quantity)
                    for given in tolerances:
                        target = Target("average", float(given.removesuffix("%")) / 100, True)
                        cases[f"{name}, {given}"] = Case(family, {quantity: target})
        title = (
            "Public noisy runs, `measure: average`, no behaviour stated. The tolerance is stated "
            "as `% of value`, and judged as that share of the run's true average."
        )
        self._by_history(title, cases, (3,), draws=30, with_mean=True)

    def no_history(self) -> None:
        self._by_rule("No history, with the behaviour stated.", {"steer": judge_steer})

    def peers(self) -> None:
        rules = first_runs_peers.RULES
        judges = {name: partial(judge_peer, rule) for name, rule in rules.items()}
        self._by_rule("No history, under other tools' rules.", judges)

    def hard(self) -> None:
        ignition = real_cases()["cantera-ignition"]
        cases = {
            "Lorenz, the curve of x": of_range(sources.lorenz("x"), "max"),
            "Lorenz, the average of z": of_range(sources.lorenz("z"), "average"),
            "a step at 90%": of_range(sources.spring(late_step=0.3), "max"),
            "a runaway, swept in order": replace(
                of_range(sources.runaway(), "max"), in_order_of="heat"
            ),
            "cantera-ignition, in order of T0": replace(ignition, in_order_of="T0"),
        }
        for name, case in real_cases(LOOSE_TOLERANCE).items():
            cases[f"{name}, {LOOSE_TOLERANCE:.0%}"] = case
        title = f"Hard cases. The tolerance is {TOLERANCE:.0%} of the family's range, or as given."
        self._by_history(title, cases, (2, 3, 10), draws=12, with_mean=False)

    def borrowing(self) -> None:
        case, old = of_range(sources.spring(coefficients=1.05), "max"), sources.spring(seed=1)
        random = np.random.default_rng(0)
        title = f"Borrowing {BORROWED_RUNS} runs of a spring whose coefficients are 5% off."
        print_header(title, "known runs", "alone", "with `borrow`")
        for known in self.known or (2,):
            alone = list(case.draws(known, 60, self.repeat))
            helped = [
                replace(draw, borrowed=old.runs(random.permutation(len(old))[:BORROWED_RUNS]))
                for draw in alone
            ]
            print_row(known, *(Score.of(self.pool.map(judge, one)) for one in (alone, helped)))

    def _by_history(
        self,
        title: str,
        cases: Mapping[str, Case],
        usual_sizes: Sequence[int],
        draws: int,
        with_mean: bool,
    ) -> None:
        sizes = self.known or usual_sizes
        pending = {
            name: [self.pool.map(judge, case.draws(known, draws, self.repeat)) for known in sizes]
            for name, case in cases.items()
        }
        print_header(title, "family", *(f"{known} known runs" for known in sizes))
        rows = []
        for name, cells in pending.items():
            rows.append([Score.of(cell) for cell in cells])
            print_row(name, *rows[-1])
        if with_mean:
            means = np.mean([[(one.saved, one.wrong) for one in row] for row in rows], 0)
            print_row("mean", *(pair(*mean) for mean in means))

    def _by_rule(self, title: str, judges: Mapping[str, Callable[[str], Any]]) -> None:
        """In the mean of a behaviour, each family counts the same."""
        names = [name for name, about in sources.public_index().items() if about["trials"]]
        pending = [self.pool.map(judge_family, names) for judge_family in judges.values()]
        columns = [{key: value for one in rule for key, value in one.items()} for rule in pending]
        means = [sources.reference("first_run").by_behaviour(column) for column in columns]
        print_header(title, "behaviour", "family", *judges)
        for key in sorted(columns[0]):
            print_row(*key, *(pair(*column[key]) for column in columns))
        for behaviour in means[0]:
            print_row(behaviour, "mean", *(pair(*mean[behaviour]) for mean in means))


@dataclass(frozen=True)
class Score:
    """A cell of a table."""

    saved: float
    wrong: float
    runs: int
    worst: float  # the largest error of a stop, in tolerances

    @classmethod
    def of(cls, draws: Iterable[list[tuple[float, float]]]) -> "Score":
        saved, misses = np.concatenate(list(draws)).T
        return cls(saved.mean(), 1 - np.mean(misses <= 1), len(saved), misses.max())

    def __str__(self) -> str:
        worst = f", worst {self.worst:.1f} tolerances" if self.wrong else ""
        return f"{pair(self.saved, self.wrong)} ({self.runs} runs{worst})"


def judge_peer(rule: Callable[[Any, Array, Array], float | None], family: str) -> Any:
    """The reference's verdict on a rule, over one public family's trials."""
    first_run = sources.reference("first_run")
    trials = first_run.trials(sources.data_folder() / "public-runs")
    return first_run.judge(rule, (trial for trial in trials if trial.family == family))


def judge_steer(family: str) -> Any:
    """The same for steer, with an empty study for each trial."""
    measures = sources.reference("first_run").MEASURES
    studies: dict[str, Study] = {}

    def rule(trial: Any, times: Array, values: Array) -> float | None:
        measure, window = measures[trial.behaviour]
        stated = f"measure: {measure}" + (f", window: {window}" if window else "")
        text = (
            f"behaviour: {trial.behaviour}\ntime: {{end: {trial.times[-1]}}}\n"
            f"quantities:\n  signal: {{tolerance: {trial.tolerance}, {stated}}}\n"
        )
        if text not in studies:
            studies[text] = Study.open(imported(Path(folder, str(len(studies))), text, ()))
        forecast = studies[text].forecast({}, times, {"signal": values})
        return forecast.final["signal"].value if forecast.stop else None

    with TemporaryDirectory() as folder:
        return judge_peer(rule, family)


PARTS = ("families", "noisy", "no_history", "peers", "hard", "borrowing")


def main() -> None:
    parser = argparse.ArgumentParser(
        usage=argparse.SUPPRESS, description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="the default is all of them")
    parser.add_argument("--known", nargs="+", type=int, default=(), help="other sizes of history")
    parser.add_argument("--repeat", type=int, default=1, help="times as many draws")
    given = parser.parse_args()
    if not set(given.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    with cores.pool() as pool:
        for part in given.parts or PARTS:
            getattr(Benchmark(pool, given.known, given.repeat), part)()


if __name__ == "__main__":
    main()
