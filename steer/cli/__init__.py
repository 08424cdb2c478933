"""The `steer` command. Each module parses, calls and prints, and imports what it calls late."""

import atexit
import contextlib
import gc
import io
import logging
import os
import sys

import typer

from steer.cli import (
    campaign,
    converge,
    demo,
    export,
    forecast,
    import_,
    init,
    read,
    replay,
    report,
    results,
    run,
    sensitivity,
    serve,
    solve,
    status,
    train,
    watch,
)

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Stop a simulation once the rest of it can be forecast within your tolerance.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in (
    demo,
    init,
    read,
    import_,
    train,
    replay,
    run,
    watch,
    campaign,
    forecast,
    status,
    results,
    sensitivity,
    report,
    export,
    converge,
    serve,
    solve,
):
    _name = _module.__name__.rpartition(".")[2].rstrip("_")  # import_ is `steer import`
    app.command(_name)(_module.command)


class _Stderr(logging.Handler):
    """Looks the stream up each time: a live view replaces it, to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            print(self.format(record) + "\n", end="", file=sys.stderr, flush=True)


def main() -> None:
    # Searching the imported modules for garbage, as they load and at the end, takes a quarter of
    # a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # batch jobs often have an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = _Stderr()
    handler.setFormatter(logging.Formatter("steer: %(message)s"))
    logging.getLogger("steer").addHandler(handler)
    logging.getLogger("steer").setLevel(logging.INFO)
    try:
        app(prog_name="steer")
    except Exception as error:
        from adapters import AdapterError
        from steer.errors import SteerError

        if isinstance(error, OSError):
            place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            print(f"steer: {place}{error.strerror or error}", file=sys.stderr)
        elif isinstance(error, SteerError | AdapterError):
            print(f"steer: {error}", file=sys.stderr)
        else:
            raise
        sys.exit(2)
