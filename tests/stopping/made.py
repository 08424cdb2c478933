"""Small forecasts and runs, made without a model."""

import numpy as np

from steer.series import Series
from steer.stopping.calibration import Calibration
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.problem import RunSoFar
from steer.stopping.quantity import Quantity
from steer.stopping.rules import Experience

ONE_QUANTITY = (Quantity("q", 1),)
READY = Experience(
    risk=0.05,
    audit=0.1,
    prior=True,
    whole_runs=200,
    calibration_runs=200,
    calibration=Calibration(threshold=0.5, runs=200),
)


def forecast(quantities=ONE_QUANTITY, expected=(0.01,), band=1.0, checkpoint=10):
    """Each quantity is 20, 30 and 40 at the times 2, 3 and 4."""
    names = [quantity.name for quantity in quantities]
    rest = Series(np.array([2.0, 3, 4]), {name: np.array([20.0, 30, 40]) for name in names})
    bands, margins = dict.fromkeys(names, np.full(3, band)), dict.fromkeys(names, band)
    return CheckpointForecast(checkpoint, quantities, expected, None, rest, bands, margins)


def rows(times=(0, 0.5, 1), values=(0, 5, 10)):
    return Series(np.array(times, float), {"q": np.array(values, float)})


def run(so_far=None, **more):
    return RunSoFar({"a": 0.5}, rows() if so_far is None else so_far, 4.0, **more)
