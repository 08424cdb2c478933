from collections import Counter
from functools import partial
from pathlib import Path

from steer.cli.common import Json, StudyFolder, print_json, print_table


def command(study: StudyFolder, json: Json = False) -> None:
    """List every run, and the totals."""
    summarise(study, json, table=True)


def summarise(study: Path, json: bool, table: bool) -> None:
    from steer.forecasting import history as histories
    from steer.forecasting.model_store import ModelStore
    from steer.running.admission import standing_obstacle
    from steer.running.messages import cut_off_note
    from steer.study import answers, spec_file
    from steer.study.store import Store
    from steer.study.totals import Totals

    spec, store, models = spec_file.load(study), Store(study), ModelStore(study)
    records = store.records()
    rows = [
        (
            record.run,
            record.status,
            " ".join(f"{name}={value}" for name, value in record.parameters.items()),
            "" if record.simulated_until is None else f"{record.simulated_until:g}",
            f"{record.saved:.0%}",
            record.reason,
        )
        for record in (records if table else ())
    ]
    if rows:
        print_table(("run", "status", "parameters", "until", "saved", "reason"), rows)
    totals = Totals.of(records, models.training_seconds())
    counts = Counter(record.status for record in records)
    print(
        ", ".join(
            [
                f"{len(records)} run{'s' * (len(records) != 1)}",
                *(f"{n} {s}" for s, n in counts.items()),
            ]
        ),
        end="; ",
    )
    print(f"{totals.saved:.0%} of the simulated time was saved.")
    if totals.spent > totals.training:
        print(totals.phrase())
    checks = [record.audit for record in records if record.audit and record.role != "free"]
    wrong = sum(check.wrong for check in checks)
    if checks:
        print(f"Of {len(checks)} audits and shadow runs, {wrong} would have been stopped wrongly.")
    history = histories.review(spec, records)
    obstacle = standing_obstacle(history, models.current(spec, history.case))
    print(f"No run is stopped for now: {obstacle}." if obstacle else "Runs can be stopped.")
    if history.cut_off:
        print(cut_off_note(sorted(history.cut_off)))
    if training := models.lease.held():
        print("A model is being trained.")
    if json:
        fields = "run status reason role parameters simulated_until core_seconds saved"
        fields += " model launched ended cores log_tail"
        runs = [
            {name: getattr(record, name) for name in fields.split()}
            | {"check": record.audit}
            | {"final": answers.today(spec, record, partial(store.load, record.run))}
            for record in records
        ]
        print_json(
            runs=runs,
            saved=totals.saved,
            core_seconds=vars(totals) | {"spent": totals.spent, "saved": totals.net},
            can_stop=not obstacle,
            runs_needed=history.missing,
            training=training,
            audits=len(checks),
            wrong_audits=wrong,
        )
