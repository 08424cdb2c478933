"""CURVE keys for TCP, in a folder of the study that only its owner can open.

A study's runs have a key of their own, which opens that study and no other.
"""

from collections.abc import Sequence
from pathlib import Path

import zmq

from steer.errors import SteerError
from steer.study.writing import replacing

FOLDER = ".keys"


def for_server(studies: Sequence[Path]) -> tuple[bytes, dict[Path, bytes]]:
    """Its secret key, and each study's public one. They are made if need be, and then kept."""
    secret = next(filter(None, (_read(study, "server") for study in studies)), _fresh())
    clients = {study: _read(study, "runs") or _fresh() for study in studies}
    for study, key in clients.items():
        _write(study, "server", secret)
        _write(study, "runs", key)
    return secret, {study: zmq.curve_public(key) for study, key in clients.items()}


def for_run(study: Path) -> tuple[bytes, bytes] | None:
    """Its secret key and the server's public one; None until a server has served the study."""
    own, server = _read(study, "runs"), _read(study, "server")
    return (own, zmq.curve_public(server)) if own and server else None


def _fresh() -> bytes:
    return zmq.curve_keypair()[1]


def _read(study: Path, name: str) -> bytes | None:
    path = study / FOLDER / name
    try:
        zmq.curve_public(key := path.read_bytes())
    except (FileNotFoundError, ValueError, zmq.ZMQError):
        return None
    except PermissionError:
        raise SteerError(f"{path} is for the study's owner alone; leave out --server") from None
    return key


def _write(study: Path, name: str, key: bytes) -> None:
    folder = study / FOLDER
    folder.mkdir(0o700, exist_ok=True)
    folder.chmod(0o700)  # a copy of the study may have lost its modes
    (folder / ".gitignore").write_text("*\n")
    with replacing(folder / name) as path:
        path.touch(0o600)
        path.write_bytes(key)
