from collections import Counter

from steer.cli.common import Json, StudyFolder, print_json, print_table


def command(study: StudyFolder, json: Json = False) -> None:
    """List every run, and the totals."""
    from steer.learning import history as histories
    from steer.learning.shelf import Shelf
    from steer.running.admission import standing_obstacle
    from steer.study import spec_file
    from steer.study.store import Store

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
        for record in records
    ]
    if rows:
        print_table(("run", "status", "parameters", "until", "saved", "reason"), rows)
    ended = [record for record in records if record.status != "running"]
    saved = sum(record.saved for record in ended) / max(len(ended), 1)
    counts = Counter(record.status for record in records)
    print(", ".join([f"{len(records)} runs", *(f"{n} {s}" for s, n in counts.items())]), end="; ")
    print(f"{saved:.0%} of the simulated time was saved.")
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
        print_json(
            runs=[{name: getattr(record, name) for name in fields.split()} for record in records],
            saved=saved,
            can_stop=not obstacle,
            runs_needed=history.missing,
            training=training,
            audits=len(checks),
            wrong_audits=wrong,
        )
