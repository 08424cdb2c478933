"""Messages and journal records as msgpack, which keeps NaN and runs no code when read."""

from typing import Any

import msgspec
import numpy as np

_FLOAT = "<f8"  # an array is packed as its shape and its bytes in this type


def _from_array(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.astype(_FLOAT).tobytes()
    raise NotImplementedError(type(value))


def _to_array(_: Any, packed: Any) -> Any:
    shape, data = packed
    return np.frombuffer(data, _FLOAT).reshape(shape)


def pack(value: object) -> bytes:
    """Encode a value, which may hold arrays."""
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def unpack(data: bytes, kind: Any) -> Any:
    """Decode a value of the type `kind`, or raise msgspec.DecodeError if `data` holds none."""
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_to_array)
