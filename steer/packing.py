"""Messages and journal records as msgpack, which keeps NaN and runs no code when read."""

from typing import Any

import msgspec
import numpy as np


def _from_array(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.astype("<f8").tobytes()
    raise NotImplementedError(type(value))


def _to_array(_: Any, packed: Any) -> Any:
    shape, data = packed
    return np.frombuffer(data, "<f8").reshape(shape)


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def unpack(data: bytes, kind: Any) -> Any:
    """Raises msgspec.DecodeError unless `data` holds a `kind`."""
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_to_array)
