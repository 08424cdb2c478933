"""Table 1 and Figure 4 of "Predicting the time-evolution of multi-physics systems with
sequence-to-sequence models", on the bundled solvers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import matplotlib.pyplot as plt
import numpy as np
import torch
from paper_gru import PlainGru
from scipy.spatial.distance import cdist
from scipy.stats import qmc
from studies import IMAGES, dataset_of, plain_process, trained, training_runs

from adapters import solvers
from steer.forecasting.blend.training import fitted, prepared
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.model import Model
from steer.series import Array, flat, interpolate
from surrogates.base import Budget
from surrogates.device import CPU

GRU_SECONDS = 60
SETS = {  # runs, the GRU's units and batch, and the paper's seq2seq error
    "diffusion": (1000, 14, 20, 0.0257),
    "radhydro": (500, 26, 10, 0.0419),
    "implosion": (300, 16, 30, 0.0046),
}


@dataclass(frozen=True)
class Data:
    """Everything is scaled to [0, 1]."""

    points: Array  # run, parameter
    values: Array  # run, time, every element of every quantity
    runs: list[TrainingRun]
    known: int

    def error(self, forecasts: Array, truth: Array | None = None) -> Array:
        """Each unseen run's mean absolute error, over the times that were forecast."""
        truth = self.values if truth is None else truth
        return np.abs(forecasts - truth[self.known :, -forecasts.shape[1] :]).mean((1, 2))

    @property
    def stride(self) -> int:
        """For models that take one time a step, and do badly with 1,000 steps: about 100 times."""
        return max(self.values.shape[1] // 100, 1)

    @property
    def thinned(self) -> Array:
        return self.values[:, :: self.stride]


def simulate(name: str, count: int) -> Data:
    solver = solvers.load(name)
    shares = qmc.LatinHypercube(len(solver.ranges), rng=0).random(count)
    points = qmc.scale(shares, *np.transpose(list(solver.ranges.values())))
    outputs = [list(solver.run(dict(zip(solver.ranges, p, strict=True)))) for p in points]
    times, values = np.array([time for time, _ in outputs[0]]), {}
    for quantity in outputs[0][0][1]:
        raw = np.array([[state[quantity] for _, state in run] for run in outputs])
        values[quantity] = (raw - raw.min()) / np.ptp(raw)
    joined = np.concatenate([v.reshape(count, len(times), -1) for v in values.values()], -1)
    return Data(
        shares, joined, training_runs(list(solver.ranges), points, times, values), count * 4 // 5
    )


def by_steer(model: Model, data: Data, seen: int) -> Array:
    def one(run: TrainingRun) -> Array:
        rest = model.forecast([replace(run.after(seen), cache={})])[0].rest
        values = np.concatenate([flat(v) for v in rest.values.values()], 1)
        return interpolate(run.rows.times[seen:], rest.times, values)

    return np.array([one(run) for run in data.runs[data.known :]])


def by_transitions(data: Data, quantities: dict[str, dict[str, object]]) -> Array:
    runs = [replace(run, rows=run.rows[:: data.stride]) for run in data.runs]
    problem = dataset_of(runs[: data.known], quantities).problem
    gridded = [run.gridded(problem) for run in runs]
    known, unseen = gridded[: data.known], gridded[data.known :]
    learns = np.ones((1, len(known)), bool)
    fold = fitted(*prepared(problem, ["transition"], known, learns), learns, Budget(), CPU)
    from_the_first_row, _ = fold.forecast(unseen, [1] * len(unseen))
    return np.array([np.hstack([curve[0] for curve in one.mixed]) for one in from_the_first_row])


def by_plain_process(data: Data) -> Array:
    known = data.values[: data.known, 1:]
    return plain_process(data.points[: data.known], known, data.points[data.known :])


def plain_gru(data: Data, units: int, batch: int, prefixes: range) -> PlainGru:
    torch.manual_seed(0)
    network = PlainGru(data.points.shape[1], data.values.shape[2], units)
    network.fit(data.points[: data.known], data.thinned[: data.known], batch, prefixes, GRU_SECONDS)
    return network


def errors(name: str) -> Iterator[float]:
    count, units, batch, _ = SETS[name]
    data = simulate(name, count)
    known, unseen = data.runs[: data.known], slice(data.known, None)
    quantities: dict[str, dict[str, object]] = {
        q: {"measure": "mean"} for q in known[0].rows.values
    }
    model = trained(known, quantities)
    yield data.error(by_steer(model, data, 1)).mean()
    network = plain_gru(data, units, batch, range(1, 2))
    yield data.error(
        network.forecast(data.points[unseen], data.thinned[unseen], 1), data.thinned
    ).mean()
    yield data.error(by_transitions(data, quantities), data.thinned).mean()
    nearest = cdist(data.points[unseen], data.points[: data.known]).argmin(1)
    yield data.error(data.values[nearest, 1:]).mean()
    yield data.error(by_plain_process(data)).mean()
    if name == "diffusion":
        plot_prefixes(data, model, plain_gru(data, units, batch, range(10, 91)))


def plot_prefixes(data: Data, model: Model, network: PlainGru) -> None:
    unseen, shares = slice(data.known, None), range(10, 91, 20)
    ours = [np.median(data.error(by_steer(model, data, 10 * share + 1))) for share in shares]
    forecasts = (network.forecast(data.points[unseen], data.thinned[unseen], s + 1) for s in shares)
    theirs = [np.median(data.error(forecast, data.thinned)) for forecast in forecasts]
    figure, axes = plt.subplots(figsize=(6.5, 3.5), layout="constrained")
    axes.semilogy(shares, theirs, "C1o-", label="the paper's GRU")
    axes.semilogy(shares, ours, "C0o-", label="steer")
    axes.set(xlabel="prefix, % of the run", ylabel="median error on the rest")
    axes.legend()
    figure.savefig(IMAGES / "prefix.png", dpi=110)


def main() -> None:
    torch.set_num_threads(1)
    print("| data | the paper | steer | its GRU | transition | nearest run | Gaussian process |")
    print("|" + " --- |" * 7)
    for name, (*_, published) in SETS.items():
        print(
            f"| {name} | {published} | " + " | ".join(f"{e:.2g}" for e in errors(name)) + " |",
            flush=True,
        )
