from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Json, print_json


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("steer-demo"),
    json: Json = False,
) -> None:
    """Stop the third run of a bundled solver, and check the answer."""
    from steer import demonstration
    from steer.report import html

    study = demonstration.prepare(folder)
    print(f"1. Letting two runs of the diffusion solver finish, in {folder}", flush=True)
    demonstration.record_first_runs(study)
    print("2. Launching a third under steer, with other parameters", flush=True)
    record = demonstration.live_run(study).record
    print("3. Running the same point to its end, to compare", flush=True)
    true = demonstration.whole_run(study, demonstration.POINT)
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
    print(f"Then try `steer status {folder}`.")
    if json:
        print_json(
            saved=record.saved,
            report=path,
            final=record.final,
            true=true,
            tolerance=quantity.tolerance,
        )
