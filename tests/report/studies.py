"""Studies with every kind of run, made without a solver or a model."""

import math

import numpy as np
from msgspec.structs import replace

from steer.series import Series
from steer.stopping import audits
from steer.stopping.audits import Audit
from steer.stopping.decision import Decision, Reason
from steer.stopping.forecast import CheckpointForecast, continued
from steer.study.answers import answered
from steer.study.record import Allocation
from steer.study.spec import Spec
from tests.support import made_run, stored

TIMES = np.linspace(0, 10, 101)
STUDY = """\
parameters:
  power: [50, 100]
  model: {choices: [kOmega, kEpsilon]}
time: {end: 10}
quantities:
  T: {tolerance: 0.5, unit: K}
"""


def warming(power, times=TIMES):
    return 300 + power * (1 - np.exp(-0.4 * times))


def run_of(number, values, point=None, until=10.0, stop=None, bias=0.1, unit="K", **fields):
    """Simulated `until` a time. From `stop` on, it has a forecast that ends `bias` too high."""
    whole = Series(np.linspace(0, 10, len(next(iter(values.values())))), values)
    rows = whole[whole.times <= until]
    point = {"power": 50 + number % 50, "model": "kOmega"} if point is None else point
    run = made_run(number, point, rows.times, rows.values, end=10, **fields)
    stated = {name: {"tolerance": 0.5, "unit": unit} for name in values}
    spec = Spec.model_validate({"time": {"end": 10}, "quantities": stated})
    record = replace(answered(spec, run.record, run.rows, None, {}), quantities=())
    if stop is None:
        return replace(run, record=record)
    quantities = tuple(stated.quantity(name) for name, stated in spec.quantities.items())
    seen, rest = whole[whole.times <= stop], whole[whole.times > stop]
    growth = (rest.times - stop) / (10 - stop)
    rest = Series(rest.times, {n: (v.T + bias * growth).T for n, v in rest.values.items()})
    bands, margins = dict.fromkeys(values, 0.3 * growth), dict.fromkeys(values, 0.3)
    made = CheckpointForecast(10, quantities, (), None, rest, bands, margins)
    forecast = continued(made, Decision(Reason.WITHIN_TOLERANCE, quantities=quantities), seen)
    if record.status == "stopped":
        record = replace(record, quantities=quantities, final=dict(forecast.final))
    else:
        audit = audits.of_forecast(quantities, rest, {}, whole, stop)
        if record.status == "failed":
            audit = Audit.of(stop, quantities, dict.fromkeys(values, math.inf))
        record = replace(record, quantities=quantities, audit=audit)
    return replace(run, record=record, forecast=forecast)


def stopped(number, values, at=4.0, **fields):
    fields = {"reason": f"stopped at {at:g} of 10: T is known within ±0.5 K", **fields}
    return run_of(number, values, until=at, stop=at, status="stopped", role="free", **fields)


def named(run, name):
    return replace(run, record=replace(run.record, run=name))


def mixed(folder):
    """A campaign on two cores, in which a whole run takes an hour, and training half of one."""

    def on(core, start, hours):
        allocation = Allocation("", (core,), 0)
        return {"campaign": allocation, "launched": 3600.0 * start, "core_seconds": 3600.0 * hours}

    def curve(number):
        return {"T": warming(50 + number)}

    failure = {"status": "failed", "reason": "the solver exited with code 3 at 5 of 10"}
    runs = {
        "first": run_of(1, curve(1), **on(0, 0, 1)),
        "right": run_of(2, curve(2), stop=3.0, role="audit", **on(1, 0.001, 1)),
        "early": stopped(3, curve(3), at=2.0, **on(0, 1, 0.2)),
        "wrong": run_of(4, curve(4), stop=3.0, bias=2.0, role="shadow", **on(1, 1.001, 1)),
        "broken": run_of(
            5, curve(5), until=5, role="free", log_tail="FOAM FATAL", **failure, **on(0, 1.2, 0.5)
        ),
        "late": stopped(6, curve(6), at=4.0, **on(0, 1.7, 0.4)),
        "resumed": run_of(7, curve(7), stop=3.0, role="free", resumed=True, **on(1, 2.1, 1)),
    }
    stored(folder, STUDY, [named(run, name) for name, run in runs.items()])
    (folder / "models").mkdir()
    (folder / "models/core-seconds").write_text("1800")
    return folder


def plume(times):
    """Time, y, x: a warm spot that rises."""
    y, x = np.mgrid[0:1:24j, 0:1:32j]
    return np.array([300 + t * np.exp(-30 * ((x - 0.6) ** 2 + (y - t / 12) ** 2)) for t in times])


def of_fields(folder):
    times = np.linspace(0, 10, 21)
    values = {"heat": plume(times), "wall": plume(times)[:, 12]}
    mask = np.zeros((24, 32))
    mask[:4, :6] = 1
    runs = {"audit": run_of(1, values, stop=4.0, role="audit"), "cut": stopped(2, values)}
    text = STUDY.replace("T: {", "heat: {") + "  wall: {tolerance: 0.5}\n"
    return stored(folder, text, [replace(named(run, n), mask=mask) for n, run in runs.items()])
