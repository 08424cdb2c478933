from pathlib import Path
from typing import Annotated

import typer


def command(
    studies: Annotated[list[Path], typer.Argument(metavar="STUDY...")],
    bind: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="ipc://PATH; by default a private one.")
    ] = None,
) -> None:
    """Serve forecasts to the runs on this host that name it with --server."""
    import logging
    import os
    import signal
    import tempfile
    import threading

    from steer.serving.protocol import checked_address
    from steer.study import spec_file

    for study in studies:
        spec_file.load(study)
    with tempfile.TemporaryDirectory(prefix="steer-", dir="/tmp") as private:
        address = checked_address(bind or f"ipc://{private}/socket")
        done = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: done.set())
        os.umask(0o077)  # the socket is its owner's alone

        from steer.serving.server import Server

        server = Server(studies, address)
        logging.getLogger("steer").info("serving; launch runs with --server %s", address)
        server.serve(lambda: not done.is_set())
