from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, print_json, progress


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("steer-demo"),
    json: Json = False,
) -> None:
    """The whole story on a bundled solver, in a minute or two."""
    from steer import demonstration
    from steer.report import html

    study = demonstration.prepare(folder)
    print(f"1. Recording {demonstration.RUNS} whole runs of the diffusion solver in {folder}")
    with progress("recording") as report:
        demonstration.record_history(study, report)
    print("2. Training and calibrating", flush=True)
    with progress("training") as report:
        demonstration.train(study, report)
    print("3. Launching a new run under steer", flush=True)
    with demonstration.serving(study) as server:
        record = demonstration.live_run(study, server).record
        print("4. Running the same case to its end, to compare", flush=True)
        true = demonstration.true_result(study, server)
    answer, (quantity,) = record.final["total"], record.quantities
    miss = abs((answer.value or 0) - true)
    summary = (
        f"{record.reason}\n"
        f"forecast  {answer.phrase('total')}\n"
        f"true      total at the end {true:.6g}\n"
        f"off by    {miss:.2g}, with a tolerance of {quantity.tolerance:.2g}\n"
        f"saved     {record.saved:.0%} of the run\n"
    )
    path = html.write(study.folder, first=[record.run])
    print(f"\n{summary}\nOpen {path} in a browser to see every run.")
    print(f"Then try `steer status {folder}` and `steer replay {folder}`.")
    if json:
        print_json(
            saved=record.saved,
            report=path,
            final=record.final,
            true=true,
            tolerance=quantity.tolerance,
        )
