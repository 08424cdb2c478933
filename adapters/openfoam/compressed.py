"""A case's files, which end in .gz if it has `writeCompression`."""

import gzip
import zlib
from pathlib import Path


def written(file: Path) -> Path:
    """The file under the name that OpenFOAM has given it."""
    return file if file.exists() else file.with_name(f"{file.name}.gz")


def content(file: Path, size: int = -1) -> bytes:
    """All of its bytes or the first `size`, uncompressed. Empty for a .gz that is cut short."""
    try:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as opened:
            return opened.read(size)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return b""
