"""A convergence study on a study: run the ladder that is missing, and refine it to the target."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from steer.campaign import run_points
from steer.campaign.run_template import RunTemplate
from steer.convergence import ladder, outlook, place, planning, samples
from steer.convergence import result as results
from steer.convergence.estimate import Unfit
from steer.convergence.of_runs import WELL_BELOW, Ladder
from steer.convergence.planning import Axis, GridValues
from steer.convergence.request import Request
from steer.convergence.result import Result
from steer.convergence.telling import cost_phrase, phrase
from steer.errors import SteerError
from steer.forecasting.model_store import ModelStore
from steer.study import points, spec_file
from steer.study.record import Record

log = logging.getLogger("steer")

PATIENCE = 2  # refinements in a row that may gain nothing


class RunFailed(SteerError):
    pass


def converge(study: Path, request: Request) -> Result:
    refiner = Refiner(study, request)
    current = refiner.first()
    result, stalls = refiner.kept(current), 0
    least = _excess(result)
    while result.target_met is False:
        try:
            if stalls == PATIENCE:
                raise Unfit(f"the last {PATIENCE} refinements gained nothing")
            current = refiner.refined(current, result)
        except (Unfit, RunFailed) as fault:
            log.warning("the target is not met: %s", fault)
            cause = "a run failed" if isinstance(fault, RunFailed) else fault
            return refiner.kept(current, f"refining ended because {cause}")
        result = refiner.kept(current)
        stalls = 0 if _excess(result) < least else stalls + 1
        least = min(least, _excess(result))
    return result


def _excess(result: Result) -> float:
    """The worst uncertainty, over its target."""
    missed = [outcome for outcome in result.quantities.values() if outcome.target_met is False]
    return max(
        (o.uncertainty / o.target if o.uncertainty and o.target else math.inf for o in missed),
        default=0.0,
    )


class Refiner:
    """The runs at one point of a study, and the means to add to them."""

    def __init__(self, study: Path, request: Request) -> None:
        self.study, self.request, self.spec = study, request, spec_file.load(study)
        samples.check_steps(study, self.spec, request)
        request.among(self.spec.quantities, study)
        given = samples.settings(self.spec, request)
        self.axes = [
            Axis(step, self.spec.parameters[step.name], request.ratio, ladder.fewest(order), start)
            for step, order in zip(request.over, request.formal, strict=True)
            for start in [_start(step.name, given.pop(step.name, None))]
        ]
        recipe = RunTemplate(study, self.spec).digest() if self.spec.solver.command else ""
        self.known = samples.records(study, self.spec, request, recipe)
        self.place = place.located(study, self.spec, request, given, self.known)
        self.runs = [record for record in self.known if self._belongs(record)]
        self.notes = [f"{name} changes with the grid" for name in self.place.followers]

    def _belongs(self, record: Record) -> bool:
        grid = zip(self.axes, samples.grid_of(record, self.request), strict=True)
        return samples.matches(record, self.place.point) and all(a.admits(x) for a, x in grid)

    @property
    def obstacle(self) -> str:
        """Why steer cannot launch runs here, if so."""
        if not self.spec.solver.command:
            return f"{self.study / spec_file.NAME} has no solver.command to run more grids with"
        if self.place.followers:
            name = self.place.followers[0]
            return f"{name} changes with the grid; to run more, compute it in solver.command"
        return ""

    def first(self) -> Ladder:
        """From the runs that there are if they make a ladder, and else with new ones."""
        try:
            return self._ladder()
        except Unfit as fault:
            if self.obstacle:
                raise SteerError(self._too_few(fault)) from None
        try:
            grids = [samples.grid_of(record, self.request) for record in self.runs]
            levels = [axis.first([g[i] for g in grids]) for i, axis in enumerate(self.axes)]
            self._run(planning.star(levels), to_the_end=True)
            return self._ladder()
        except Unfit as fault:
            raise SteerError(f"{self.study / spec_file.NAME}: {fault}") from None

    def _too_few(self, fault: Unfit) -> str:
        where = f" at {phrase(self.place.point)}" if self.place.point else ""
        elsewhere = len(self.known) > len(self.runs)
        hint = " With --learned, the runs at other points are used." if elsewhere else ""
        notes = "".join(f" Also, {note}." for note in self.notes)
        return f"{self.study}{where}: {fault}; {self.obstacle}.{hint}{notes}"

    def refined(self, current: Ladder, result: Result) -> Ladder:
        """With one finer grid in the step that needs it most."""
        design = current.design
        if self.obstacle or not design.lines:
            raise Unfit(self.obstacle or "the grids are scattered, and make no ladder to extend")
        grids = [samples.grid_of(record, self.request) for record in current.records]
        step = outlook.neediest(result, design)
        if design.together and result.next_grid:
            wanted = [tuple(result.next_grid.steps.values())]
        else:
            lines = zip(self.axes, design.lines, strict=True)
            levels = [[grids[g][i] for g in line[: a.grids]] for i, (a, line) in enumerate(lines)]
            levels[step] = [self.axes[step].finer(levels[step][0]) or 0.0, *levels[step][:-1]]
            wanted = planning.star(levels)
        for axis, value in zip(self.axes, wanted[0], strict=True):
            if not (value and axis.within(value)):
                raise Unfit(
                    f"a finer {axis.step.name} is not allowed by study.yaml; widen its range"
                )
        if result.next_grid and tuple(result.next_grid.steps.values()) == wanted[0]:
            log.info("the target is not met yet; the next grid %s", cost_phrase(result.next_grid))
        self._run(wanted, to_the_end=not self._forecasts_suffice(result))
        return self._ladder()

    def _forecasts_suffice(self, result: Result) -> bool:
        """Whether the model's tolerances are well below the change that the next grid should make.

        A run that is stopped in vain has to be run again from its start.
        """
        case = self.runs[-1].case if self.runs else 1
        model = ModelStore(self.study).current(self.spec, case)
        quantities = (
            {quantity.name: quantity for quantity in model.card.quantities} if model else {}
        )
        return all(
            name in quantities and quantities[name].tolerance <= WELL_BELOW * change
            for name, outcome in result.quantities.items()
            for change in outlook.next_changes(outcome, self.request.ratio) or [0.0]
        )

    def _ladder(self) -> Ladder:
        """Runs whose forecasts are too coarse for it are run to the end, or else left out."""
        found = Ladder.of(self.study, self.spec, self.request, self.runs)
        if not (loose := found.too_loose()):
            return found
        names = [record.run for record in loose]
        self.runs = [record for record in self.runs if record.run not in names]
        why = "stopped with a tolerance that is not well below the differences between grids"
        if self.obstacle:
            mend = "finish it with `steer run --resume`"
            self.notes += [f"{name} is left out: it was {why}; {mend}" for name in names]
        else:
            log.info("running %s again, to the end: %s", ", ".join(names), why)
            self._run([samples.grid_of(record, self.request) for record in loose], to_the_end=True)
        return self._ladder()

    def _run(self, grids: Sequence[GridValues], to_the_end: bool) -> None:
        have = {samples.grid_of(record, self.request) for record in self.runs}
        new = [dict(zip(self.request.names, g, strict=True)) for g in grids if g not in have]
        if not new:
            return
        log.info("running %s", "; ".join(map(phrase, new)))
        wanted = [points.checked(self.spec, {**self.place.point, **grid}) for grid in new]
        cores = self.request.cores
        records = run_points(self.study, self.spec, wanted, cores=cores, to_the_end=to_the_end)
        for grid, record in zip(new, records, strict=True):
            stopped = samples.stopped(self.spec, record)
            if not samples.usable(self.spec, record) or (stopped and to_the_end):
                raise RunFailed(self._failure(grid, record))
        self.runs += records

    def _failure(self, grid: dict[str, float], record: Record) -> str:
        folder, until = self.study / "runs" / record.run, record.simulated_until
        if record.status == "completed" and until is not None and not record.broke:
            return (
                f"{folder}, at {phrase(grid)}, ends at {until:g} and not at {record.end:g}; "
                "make solver.command run to time.end on every grid"
            )
        return (
            f"{folder}, at {phrase(grid)}, is {record.status} and gives no result "
            f"({record.reason}); see its log, and mend the case or remove that folder to try again"
        )

    def kept(self, current: Ladder, *notes: str) -> Result:
        result = current.result(self.place.point).noting(*self.notes, *notes)
        results.save(self.study, result)
        return result


def _start(name: str, given: float | str | None) -> float | None:
    if given is not None and points.numeric(name, given) <= 0:
        raise SteerError(f"--set {name}={given}: this is the coarsest grid, so make it above zero")
    return None if given is None else float(given)
