from collections import Counter
from pathlib import Path

from steer.cli.common import Json, StudyFolder, print_json, print_table


def command(study: StudyFolder, json: Json = False) -> None:
    """List every run, and the totals."""
    summarise(study, json, table=True)


def summarise(study: Path, json: bool, table: bool) -> None:
    from steer.learning import history as histories
    from steer.learning.shelf import Shelf
    from steer.running.admission import standing_obstacle
    from steer.study import spec_file
    from steer.study.store import Store
    from steer.study.totals import Totals

    spec, records, shelf = spec_file.load(study), Store(study).records(), Shelf(study)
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
    totals = Totals.of(records, shelf.training_seconds())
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
    checks = [record.check for record in records if record.check and record.role != "free"]
    wrong = sum(check.wrong for check in checks)
    if checks:
        print(f"Of {len(checks)} audits and shadow runs, {wrong} would have been stopped wrongly.")
    history = histories.review(spec, records)
    obstacle = standing_obstacle(history, shelf.current(spec))
    print(f"No run is stopped for now: {obstacle}." if obstacle else "Runs can be stopped.")
    if training := shelf.lease.held():
        print("A model is being trained.")
    if json:
        fields = "run status reason role parameters simulated_until core_seconds saved check final"
        fields += " model launched ended cores log_tail"
        print_json(
            runs=[{name: getattr(record, name) for name in fields.split()} for record in records],
            saved=totals.saved,
            core_seconds=vars(totals) | {"spent": totals.spent, "saved": totals.net},
            can_stop=not obstacle,
            runs_needed=history.missing,
            training=training,
            audits=len(checks),
            wrong_audits=wrong,
        )
