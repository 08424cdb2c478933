"""The world model on geometries that it never saw, beside simple baselines, and its speed.

usage: python benchmarks/world.py FOLDER [--runs N] [--minutes M] [--options]

FOLDER keeps the solved runs and the study. steer trains on a GPU if it finds one.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
import world_metrics as metrics
import world_speed
from scipy import ndimage
from world_baselines import baselines
from world_metrics import CELLS
from world_runs import CHANGED, UNSEEN, Settings
from world_study import CHANNELS, GIVEN, Solved, Trained, arguments, scored, trained

from steer.forecasting.gridded import GriddedRun
from steer.forecasting.world.forecaster import WorldModel
from steer.series import Array
from steer.stopping import audits
from steer.stopping.evaluate import evaluate, first_stops
from surrogates.device import pick
from surrogates.world.layers import enlarged

MEMBERS = 19


def show(name: str, values: Array, digits: int = 2) -> None:
    print(f"{name:<52}", " / ".join(f"{value:.{digits}f}" for value in np.ravel(values)))


def ensemble(model: WorldModel, run: Solved, given: int = GIVEN) -> Array:
    return scored(model.members(run.so_far(given), MEMBERS)[1])


def served(model: WorldModel, run: Solved, given: int = GIVEN) -> Array:
    """The forecast that users get, on the solver's grid."""
    rest = model.forecast([GriddedRun.of(model.problem, run.so_far(given))])[0].rest
    return np.stack(list(rest.values.values()), -1)[given - len(run.times) :]


def mean_error(model: WorldModel, runs: Sequence[Solved], given: int = GIVEN) -> Array:
    misses = (scored(served(model, run, given) - run.frames[given:]) for run in runs)
    return np.mean([np.abs(miss).mean(CELLS) for miss in misses], 0)


def baseline_errors(
    folder: Path, known: Mapping[str, Settings], runs: Sequence[Solved], mirrored: bool
) -> dict:
    """The baselines get the mirror images too, if the model does."""

    def point(x_A: float, Q_A: float) -> Array:
        return np.array([(x_A - 0.5) / 0.35, (Q_A - 100) / 40])

    frames = np.stack([scored(Solved.of(folder, *item).frames) for item in known.items()])
    points = np.array([point(**settings) for settings in known.values()])
    if mirrored:
        frames = np.concatenate([frames, frames[..., ::-1, :] * [1, -1, 1, 1]])
        points = np.concatenate([points, points * [-1, 1]])
    errors = {}
    for name, forecast in baselines(points, frames).items():
        misses = (
            forecast(point(run.settings["x_A"], run.settings["Q_A"]), truth[:GIVEN]) - truth[GIVEN:]
            for run in runs
            for truth in [scored(run.frames)]
        )
        errors[name] = np.array([np.abs(miss).mean(CELLS) for miss in misses])  # run, channel
    return errors


def best(errors: Mapping[str, Array], runs: slice) -> Array:
    return np.min([error[runs].mean(0) for error in errors.values()], 0)


def disc_error(model: WorldModel, run: Solved) -> float:
    """Of the forecast that users get, on the solver's grid, over the heated disc's true rise."""
    labels = ndimage.label(run.mask)[0]
    disc = labels == labels[int(0.4 * len(labels)), int(run.settings["x_A"] * len(labels))]
    forecast = served(model, run)[-1, ..., 0][disc].mean()
    true = run.frames[-1, ..., 0][disc].mean()
    return abs(forecast - true) / (true - 300)


def sides(members: Array) -> Array:
    """For each member, 1 if more gas rises right of the upper disc than left of it, or else -1."""
    level = members[..., -48:, 19, :, 2].mean(-2)
    return np.sign(level[..., 17:21].sum(-1) - level[..., 11:15].sum(-1))


def table(model: WorldModel, runs: Sequence[Solved], span: Array) -> Array:
    """Prints the figures of these runs together, and gives their mean error."""
    rows = []
    for run in runs:
        members, truth = ensemble(model, run), scored(run.frames)[GIVEN:]
        off, fluid = scored(served(model, run)) - truth, scored(run.mask[..., None])[..., 0] < 0.5
        rows.append(
            [
                np.abs(off).mean(CELLS),
                np.abs(off).max(CELLS),
                metrics.crps(members, truth),
                metrics.coverage(members, truth, fluid),
                (1 + 1 / MEMBERS) * members.var(0, ddof=1).mean(CELLS),
                np.square(members.mean(0) - truth).mean(CELLS),
                metrics.motion(members),
                metrics.motion(truth),
            ]
        )
    error, _, crps, inside, spread, square, moves, true_moves = np.mean(rows, 0)
    discs = 100 * np.array([disc_error(model, run) for run in runs])
    show("mean error, %", 100 * error / span)
    show("CRPS, %", 100 * crps / span)
    show("largest error, %", 100 * np.max(rows, 0)[1] / span, 1)
    show("heated disc's final temperature: mean, worst, %", [discs.mean(), discs.max()])
    show("coverage, %", 100 * inside, 1)
    show("spread over skill", np.sqrt(spread / square))
    show("motion", moves / true_moves)
    return error


def sharpness(model: WorldModel, runs: Sequence[Solved]) -> None:
    """Stage 2 from the true coarse frames. At 64 cells, the larger sizes have none."""
    world, errors = model.network, []
    if world.padding.factor == 1:
        return
    for run in runs:
        scene = model.scene(GriddedRun.of(model.problem, run.so_far()))
        coarse, truth = world.coarsened(run.frames[GIVEN:]), run.frames[GIVEN:]
        bicubic = enlarged(torch.from_numpy(coarse), world.padding.factor, "bicubic").numpy()
        errors.append(
            [np.abs(x - truth).mean(CELLS) for x in (world.refined(scene, coarse), bicubic)]
        )
    show("super-resolution's error over bicubic's", np.divide(*np.mean(errors, 0)))


def stops(made: Trained, runs: Mapping[str, Solved]) -> None:
    model, problem = made.model, made.model.problem
    rule = model.metadata.rule
    print(f"\nthreshold {model.metadata.calibration.threshold:.2f}")
    for name, run in runs.items():
        whole, early = run.so_far(len(run.times)), run.so_far()
        (stop,) = first_stops(model.forecast, rule, problem.grid, [whole])
        audit = audits.of_stop(problem, stop, whole.rows, broke=False)
        print(f"{name:<14}", audit.phrase(problem.quantities, whole.end))
        print(" " * 14, "at 16 frames,", evaluate(rule, early, *model.forecast([early])).sentence)


def main(folder: Path, runs: int, minutes: float | None, options: bool) -> None:
    device = pick("auto")
    made = trained(folder, runs, minutes, options, device)
    model = made.world
    unseen, changed = (
        {n: Solved.of(folder, n, s) for n, s in g.items()} for g in (UNSEEN, CHANGED)
    )
    known = (scored(Solved.of(folder, *item).frames) for item in made.known.items())
    span = np.ptp([f(one, CELLS) for one in known for f in (np.min, np.max)], axis=0)
    tests, first = [*unseen.values(), *changed.values()], slice(len(unseen))
    errors = baseline_errors(folder, made.known, tests, options)

    print(f"{runs} runs, in {len(model.folds)} folds; {' / '.join(CHANNELS)}")
    error = table(model, tests[first], span)
    for name, each in errors.items():
        show(f"  {name}, %", 100 * each[first].mean(0) / span)
    show("mean error over the best baseline", error / best(errors, first))
    for number, (name, run) in enumerate(unseen.items()):
        show(f"  {name}", mean_error(model, [run]) / best(errors, slice(number, number + 1)))
    show("inflation", model.factors.inflation)
    sharpness(model, tests[first])
    show("mean error with no frame given, %", 100 * mean_error(model, tests[first], 0) / span)
    for run in (unseen["unseen-0.48"], unseen["unseen-0.52"]):
        right = [
            (sides(ensemble(model, run, n)) == sides(scored(run.frames))).sum() for n in (GIVEN, 0)
        ]
        print(
            f"x_A {run.settings['x_A']}: of {MEMBERS} members on the true side, {right[0]}", end=""
        )
        print(f"; with no frame given, {right[1]}")

    for number, (name, run) in enumerate(changed.items(), len(unseen)):
        print(f"\n{name}")
        error = table(model, [run], span)
        show("mean error over the best baseline", error / best(errors, slice(number, number + 1)))
    stops(made, unseen | changed)
    world_speed.main(device)


if __name__ == "__main__":
    main(**vars(arguments(__doc__, minutes=None)))
