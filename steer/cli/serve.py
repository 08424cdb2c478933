from pathlib import Path
from typing import Annotated

import typer

from steer.cli.common import Device


def command(
    studies: Annotated[list[Path], typer.Argument(metavar="STUDY...")],
    bind: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="tcp://HOST:PORT or ipc://PATH; by default a private path."
        ),
    ] = None,
    device: Device = "auto",
) -> None:
    """Serve forecasts to the runs that name this server with --server."""
    import contextlib
    import logging
    import signal
    import tempfile
    import threading

    from steer.serving.listener import Listener
    from steer.serving.protocol import checked_address
    from steer.study import spec_file

    for study in studies:
        spec_file.load(study)
    done = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: done.set())
    with tempfile.TemporaryDirectory(prefix="steer-", dir="/tmp") as private:
        address = checked_address(bind or f"ipc://{private}/socket", binding=True)
        folders = [study.resolve() for study in studies]
        with contextlib.closing(Listener(folders, address)) as listener:
            from steer.forecasting import devices
            from steer.serving.server import ForecastServer

            server = ForecastServer(listener, None if device == "auto" else devices.named(device))
            message = "serving; launch runs with --server %s"
            logging.getLogger("steer").info(message, listener.address)
            server.serve(lambda: not done.is_set())
