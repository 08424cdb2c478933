"""Other tools' rules for stopping a run that has no history, for first_runs.py.

A rule gets a trial of the reference and its rows so far. It gives the run's answer, or None to go
on. All three tools judge the mean of a signal, and are held to the trial's tolerance. Once a tool
is satisfied, the answer is what its user would read: a steady run's last value, the tool's own mean
for a stationary run, and for a periodic run the amplitude of the last quarter of the rows.
"""

import contextlib
import io
import json
import warnings
from typing import Any

import numpy as np

from steer.series import Array

STANDARD_ERRORS = 1.96  # a 95% interval
FEWEST_ROWS = 20
MOST_STARTS = 200  # that are tried for the end of the start-up; trying every row takes hours
LATEST_START = 0.75  # of the rows: beyond it, pyMSER reports that they are not equilibrated
WINDOW = 0.1  # of the whole run, for runTimeControl
START_UP_STEPS = 12  # that pass before runTimeControl can be satisfied, with `nIterStartUp 10`


def pymser(trial: Any, times: Array, values: Array) -> float | None:
    """pyMSER drops the start, and its uncorrelated standard error gives a 95% interval."""
    from pymser import equilibrate

    if len(values) < FEWEST_ROWS:
        return None
    origin = values[-1]  # pyMSER works in single precision
    with _silence():
        found = equilibrate(
            (values - origin) / trial.tolerance,
            batch_size=_stride(values),
            ADF_test=False,
            uncertainty="uSE",
            print_results=False,
        )
    is_equilibrated = found["t0"] < LATEST_START * len(values)
    if is_equilibrated and STANDARD_ERRORS * found["uncertainty"] < 1:
        return _answer(trial, values, origin + trial.tolerance * float(found["average"]))
    return None


def kim_convergence(trial: Any, times: Array, values: Array) -> float | None:
    """kim-convergence's `run_length_control` on the rows so far, with its 95% interval."""
    from kim_convergence import CRError, run_length_control

    if len(values) < FEWEST_ROWS:
        return None
    try:
        with _silence():
            report = run_length_control(
                lambda steps: values / trial.tolerance,  # it refuses a very small accuracy
                initial_run_length=len(values),
                maximum_run_length=len(values),
                relative_accuracy=None,
                absolute_accuracy=1.0,
                nskip=_stride(values),
                fp="return",
                fp_format="json",
            )
    except CRError:  # how it says that the start-up is not over
        return None
    found = json.loads(report)
    if found["converged"] and found["equilibration_detected"]:
        return _answer(trial, values, trial.tolerance * found["mean"])
    return None


def run_time_control(trial: Any, times: Array, values: Array) -> float | None:
    """OpenFOAM's `average` condition with `windowType exact`, as averageCondition.C defines it.

    It is satisfied when the latest value is within the tolerance of the window's mean, in which
    each value is weighted by its time step. OpenFOAM asks at every step, and so would stop sooner.
    """
    if len(values) <= START_UP_STEPS:
        return None
    in_window = times[:-1] >= times[-1] - WINDOW * np.ptp(trial.times)
    mean = np.average(values[1:][in_window], weights=np.diff(times)[in_window])
    return _answer(trial, values, mean) if abs(mean - values[-1]) <= trial.tolerance else None


RULES = {"pyMSER": pymser, "kim-convergence": kim_convergence, "runTimeControl": run_time_control}


def _answer(trial: Any, values: Array, mean: float) -> float:
    if trial.behaviour == "periodic":
        return float(np.ptp(values[len(values) * 3 // 4 :]) / 2)
    return float(values[-1] if trial.behaviour == "steady" else mean)


def _stride(values: Array) -> int:
    return max(len(values) // MOST_STARTS, 1)


def _silence() -> contextlib.ExitStack:
    """Both packages print their warnings, which would land in the tables."""
    stack = contextlib.ExitStack()
    stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
    stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
    stack.enter_context(warnings.catch_warnings(action="ignore"))
    return stack
