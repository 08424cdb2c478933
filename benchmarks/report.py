"""The size of the report of 5,000 runs, and how long it takes to write and to open.

The curves are real: those of the PyBaMM family, with three quantities of 201 rows, used over and
over. Their stops and forecasts are made up, as only their size matters here. Given a folder, the
study is kept there for the next call.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Browser, sync_playwright

from steer.report import html
from steer.series import Series
from steer.stopping.audits import Audit
from steer.stopping.decision import Decision, Reason
from steer.stopping.forecast import CheckpointForecast, continued
from steer.stopping.quantity import Quantity
from steer.study.record import Allocation, Record, Run, Source, updated_from_rows
from steer.study.store import Store

RUNS, CORES, OPENINGS = 5000, 32, 3
QUANTITIES = Quantity("voltage", 0.01), Quantity("T_cell", 0.5), Quantity("c_e_pos", 10.0)
REASON = "stopped at {:g} of 2400: voltage ±0.008, within 0.01; T_cell ±0.31, within 0.5"


def made_run(number: int, point: dict[str, float], whole: Series, free_at: list[float]) -> Run:
    """Of 100 runs, 10 are audits, 2 fail and the others are stopped."""
    rng = np.random.default_rng(number)
    seen, audit, failed = int(rng.integers(20, 160)), number % 10 == 0, number % 50 == 1
    rest = whole[seen:]
    bands = {
        quantity.name: quantity.tolerance * rng.uniform(0.5, 1, len(rest))
        for quantity in QUANTITIES
    }
    values = {n: v + 0.2 * bands[n] * rng.normal(size=len(v)) for n, v in rest.values.items()}
    margins = {name: float(band[-1]) for name, band in bands.items()}
    made = CheckpointForecast(10, QUANTITIES, (), None, Series(rest.times, values), bands, margins)
    decision = Decision(Reason.WITHIN_TOLERANCE, quantities=QUANTITIES)
    forecast, rows = continued(made, decision, whole[:seen]), whole if audit else whole[:seen]
    core, seconds = int(np.argmin(free_at)), 10.0 * len(rows)
    record = Record(
        run=f"run-{number:04}",
        status="completed" if audit else "failed" if failed else "stopped",
        reason=REASON.format(whole.times[seen - 1]),
        role="audit" if audit else "free",
        launched=free_at[core],
        parameters={name: value * rng.uniform(0.98, 1.02) for name, value in point.items()},
        columns={name: name for name in whole.values},
        end=float(whole.times[-1]),
        core_seconds=seconds,
        campaign=Allocation("", (core,), number),
        log_tail="\n".join(f"residual {x}" for x in rng.random(20)) if failed else "",
        quantities=QUANTITIES,
        audit=Audit.of(float(whole.times[seen - 1]), QUANTITIES, margins) if audit else None,
        final=dict(forecast.final),
    )
    free_at[core] += seconds
    return Run(updated_from_rows(record, rows, Source()), rows, None if failed else forecast)


def make_study(study: Path) -> None:
    family = Path(os.environ["STEER_TEST_DATA"]) / "families/pybamm-discharge"
    points = pd.read_csv(family / "params.csv", index_col="run")
    tables = [pd.read_csv(family / f"runs/{run}.csv") for run in points.index]
    curves = [
        Series(t.time.to_numpy(float), {g.name: t[g.name].to_numpy() for g in QUANTITIES})
        for t in tables
    ]
    ranges = (f"{name}: [{column.min()}, {column.max()}]" for name, column in points.items())
    listed = (f"{quantity.name}: {{tolerance: {quantity.tolerance}}}" for quantity in QUANTITIES)
    study.mkdir(parents=True)
    (study / "study.yaml").write_text(
        f"parameters: {{{', '.join(ranges)}}}\ntime: {{end: 2400}}\n"
        f"quantities: {{{', '.join(listed)}}}\n"
    )
    store, free_at = Store(study), [0.0] * CORES
    for number in range(RUNS):
        like = number % len(curves)
        run = made_run(number, points.iloc[like].to_dict(), curves[like], free_at)
        store.claim([run.record.run])
        store.seal(run)


def browser_seconds() -> float:
    children = psutil.Process().children(recursive=True)
    return sum(child.cpu_times().user + child.cpu_times().system for child in children)


def open_once(browser: Browser, page_file: Path) -> str:
    """In a new tab with no cache, until every plot is drawn and painted."""
    page = browser.new_page()
    time.sleep(2)  # for the tab to settle
    began, spent = time.perf_counter(), browser_seconds()
    page.goto(page_file.as_uri())
    page.locator("body[data-drawn]").wait_for()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    took, spent = time.perf_counter() - began, browser_seconds() - spent
    whole = page.evaluate("packedRuns.size")
    page.close()
    return f"opens in {took:.2f} s ({spent:.2f} s of CPU), with the curves of {whole} runs"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(sys.argv[1] if sys.argv[1:] else scratch).absolute() / "large"
        if not study.exists():
            make_study(study)
        began = time.process_time()
        path = html.write(study)
        print(f"{path.stat().st_size / 1e6:.1f} MB, in {time.process_time() - began:.0f} s of CPU")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for _ in range(OPENINGS):
                print(open_once(browser, path))


if __name__ == "__main__":
    main()
