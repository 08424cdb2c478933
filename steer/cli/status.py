from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from steer.cli.common import Json, StudyFolder, print_json, print_table

if TYPE_CHECKING:
    from steer.study.io.results import Results
    from steer.study.spec import Spec


def command(study: StudyFolder, json: Json = False) -> None:
    """List every run, and the totals."""
    from steer.study import spec_file

    fields = summarise(study, spec_file.load(study), _list_runs)
    if json:
        print_json(**fields)


def _list_runs(results: "Results") -> None:
    rows = [
        (
            record.run,
            record.status,
            " ".join(f"{name}={value}" for name, value in record.parameters.items()),
            "" if record.simulated_until is None else f"{record.simulated_until:g}",
            f"{record.saved:.0%}",
            record.reason,
        )
        for record in (run.record for run in results.runs)
    ]
    if rows:
        print_table(("run", "status", "parameters", "until", "saved", "reason"), rows)


def summarise(
    study: Path, spec: "Spec", show_runs: Callable[["Results"], None]
) -> dict[str, object]:
    """Print the runs and their totals, and give the same for JSON."""
    from steer.forecasting import history as histories
    from steer.forecasting.model_store import ModelStore
    from steer.running.messages import interrupted_note
    from steer.running.readiness import Readiness
    from steer.study.io.results import Results
    from steer.study.totals import Totals

    results, models = Results.of_study(study, spec), ModelStore(study)
    records = [run.record for run in results.runs]
    show_runs(results)
    totals = Totals.of(records, models.training_seconds())
    counts = Counter(record.status for record in records)
    how_many = [f"{len(records)} {'run' if len(records) == 1 else 'runs'}"]
    how_many += [f"{count} {status}" for status, count in counts.items()]
    print(f"{', '.join(how_many)}; {totals.saved:.0%} of the simulated time was saved.")
    if totals.spent > totals.training:
        print(totals.phrase())
    audits = [record.random_audit for record in records if record.random_audit]
    wrong = sum(audit.wrong for audit in audits)
    if audits:
        print(f"Of {len(audits)} audits and shadow runs, {wrong} would have been stopped wrongly.")
    history = histories.review(spec, records)
    readiness = Readiness.of_study(spec, records, history, models)
    print(*readiness.lines, sep="\n")
    if history.interrupted and not readiness.by_the_prior:
        print(interrupted_note(sorted(history.interrupted)))
    training = models.lease.held()
    if training:
        print("A model is being trained.")
    failure = models.failure()
    if failure:
        print(f"The last training failed: {failure}. `steer train` tries again.")
    fields = "run status reason role parameters simulated_until core_seconds saved"
    fields += " model rule launched ended cores log_tail"
    runs = [
        {name: getattr(run.record, name) for name in fields.split()}
        | {"check": run.record.audit, "final": run.answers}
        for run in results.runs
    ]
    return {
        "runs": runs,
        "saved": totals.saved,
        "core_seconds": vars(totals) | {"spent": totals.spent, "saved": totals.net},
        "can_stop": not readiness.warm_up,
        "runs_needed": readiness.runs_lacking,
        "rule": readiness.rule_name,
        "risk_note": readiness.risk_note,
        "training": training,
        "training_error": failure or None,
        "audits": len(audits),
        "wrong_audits": wrong,
    }
