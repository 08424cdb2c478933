import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steer.cli.common import HeaderOption, Json, RowsOption, TimeOption, print_json, print_table

if TYPE_CHECKING:
    from adapters import Table


def command(
    file: Annotated[
        Path, typer.Argument(metavar="PATH", help="A solver's output, or a run's folder.")
    ],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print all rows as CSV.")] = False,
    time: TimeOption = None,
    header: HeaderOption = None,
    rows: RowsOption = None,
    json: Json = False,
) -> None:
    """Show what steer sees in a solver's file, or in a case's folder."""
    import adapters
    from steer.study.sources import log, say_left_out

    settings = adapters.TableSettings.parse([header] if header else [], rows or [])
    if not file.is_dir():
        table = adapters.read_file(file, time, settings)
        say_left_out(table.left_out)
        show = _print_csv if as_csv else _print_summary
        show(table)
        if json:
            print_json(**_fields(table))
        return
    fields = adapters.find_adapter(None, adapters.Launch(file, ())).field_names(file)
    if fields and not as_csv:
        print(f"Fields, for `field:` in study.yaml: {', '.join(fields)}\n")
    try:
        folder = adapters.read_folder(file, time, settings)
    except adapters.AdapterError as error:
        if as_csv or not fields:
            raise
        log.warning("%s", error)
        if json:
            print_json(columns=(), files={}, fields=fields)
        return
    for unread in folder.unread:
        log.warning("%s", unread)
    for source, table in folder.tables.items():
        say_left_out(table.left_out)
        if not as_csv:
            print(f"{source}: ", end="")
            _print_summary(table)
            print()
    merged = folder.merged()
    if as_csv:
        say_left_out(merged.left_out)
        _print_csv(merged)
    if json:
        files = {str(source): _fields(table) for source, table in folder.tables.items()}
        # A table may end before the others do.
        last = {name: x for table in folder.tables.values() for name, x in _last(table).items()}
        last |= {name: x for name, x in _last(merged).items() if name == merged.time_column}
        print_json(**{**_fields(merged), "last": last, "files": files, "fields": fields})


def _last(table: "Table") -> dict[str, float]:
    return dict(zip(table.columns, table.values[-1:].ravel().tolist(), strict=False))


def _fields(table: "Table") -> dict[str, object]:
    return {
        "format": table.format,
        "time_column": table.time_column,
        "columns": table.columns,
        "rows": len(table.values),
        "last": _last(table),
        "left_out": table.left_out,
    }


def _print_summary(table: "Table") -> None:
    axis = f"time is {table.time_column}" if table.time_column else "no time column"
    print(f"{table.format}, {len(table.values)} rows, {axis}")
    last = _last(table)
    print_table(("column", "last"), [(c, f"{last[c]:.10g}" if last else "") for c in table.columns])


def _print_csv(table: "Table") -> None:
    import csv

    from steer.study.io.exporting import as_text, blank_nan

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(as_text, table.columns))
    writer.writerows(blank_nan(row.tolist()) for row in table.values)
