"""Which of a study's quantities and runs a limit may rest on, and why each other run may not."""

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

import adapters
from adapters import Interest, Launch
from steer.campaign.plan import same_versions
from steer.convergence.request import ConvergenceRequest
from steer.convergence.study_runs import USABLE_STATUSES, grid_of, known_to_its_end
from steer.forecasting import history
from steer.study import answers, cases, today
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store

log = logging.getLogger("steer")


@dataclass(frozen=True)
class Selection:
    """A study's runs, sorted by whether a limit may rest on them."""

    usable: list[Record]  # in launch order
    left_out: list[tuple[Record, str]]  # each with the reason


def without_residuals(study: Path, spec: Spec, request: ConvergenceRequest) -> ConvergenceRequest:
    """The request, naming its quantities. A residual has no limit, so it must be asked for."""
    wanted = request.wanted_quantities(spec.quantities, study)
    adapter = adapters.find_adapter(spec.solver.adapter or "table", Launch(study, ()))
    columns = spec.columns
    residuals = [
        name
        for name in wanted
        if adapter.interest(columns[name], columns.values()) == Interest.RESIDUAL
        and not request.names(name)
    ]
    # A field may have the name of a residual, as p does.
    if 0 < len(residuals) < len(wanted) and not any(r.has_fields for r in Store(study).records()):
        log.info("left out, as residuals: %s; --quantity takes any", ", ".join(residuals))
        wanted = [name for name in wanted if name not in residuals]
    return dataclasses.replace(request, quantities=tuple(wanted))


def select(study: Path, spec: Spec, request: ConvergenceRequest, template: str = "") -> Selection:
    """Usable are the latest case's runs that are known to their end, by simulation or by forecast.

    A ladder must not mix the results from before and after an edit. So the runs that steer
    launched must be of one run template: that with the fingerprint `template`, or the latest run's.
    """
    records = today.records(spec, Store(study).records())
    current = _of_one_template(study, records, template)
    latest_case, of_the_case = next(iter(cases.by_case(current).items()), (1, []))
    current_names = {record.run for record in of_the_case}
    suited = {record.run for record in history.review_case(spec, current, latest_case).usable}
    names = request.wanted_quantities(spec.quantities, study)
    selection = Selection([], [])
    for record in records:
        why = ""
        if record.status not in USABLE_STATUSES:
            why = f"its status is {record.status}"
        elif record.run not in current_names:
            why = "it is from before a change to the case, its template or solver.command"
        elif lacking := [name for name in spec.quantities if not today.has(spec, record, name)]:
            why = f"it has no values of {', '.join(lacking)}, which study.yaml asks for"
        elif record.run not in suited:
            why = "its rows, parameters or quantities do not fit study.yaml and the other runs"
        elif min(grid_of(record, request)) <= 0:
            why = "its step is not above zero"
        elif not known_to_its_end(spec, record):
            record, why = _judged_again(study, spec, record, names)
        if why:
            selection.left_out.append((record, why))
        else:
            selection.usable.append(record)
    return selection


def _of_one_template(study: Path, records: Sequence[Record], template: str) -> list[Record]:
    used = [
        record.campaign.template_digest
        for record in records
        if record.campaign and record.has_result
    ]
    if used and not template:
        template = used[-1]
    same = same_versions(study, template, records, same_case=False)
    return [
        record
        for record in records
        if not record.campaign or record.campaign.template_digest in same
    ]


def _judged_again(
    study: Path, spec: Spec, record: Record, names: Sequence[str]
) -> tuple[Record, str]:
    """The record of a run that ends early, and why it is of no use, if so.

    A steady run has converged for a ladder if the quantities that are studied have come to rest,
    whatever its residuals and other quantities do.
    """
    end = spec.end(record.parameters)
    if record.broke:
        return record, "its values stop being numbers"
    ends_early = f"it ends at {record.simulated_until or 0:g}, before time.end, {end:g}"
    may_have_converged = record.is_steady and record.status == "completed"
    run = Store(study).load(record.run) if may_have_converged else None
    if run is None:
        return record, ends_early
    run = today.run(spec, run)
    as_today = replace(run.record, end=end)
    moving = []
    for name in names:
        only_this = spec.model_copy(update={"quantities": {name: spec.quantities[name]}})
        if not answers.answered(only_this, as_today, run.rows, None, {}).converged:
            moving.append(name)
    if not moving:
        return replace(record, converged=True), ""
    remedy = "; name the others with --quantity" if len(moving) < len(names) else ""
    return record, f"{ends_early}, and {', '.join(moving)} had not come to rest{remedy}"
