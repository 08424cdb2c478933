"""A study's published models: immutable folders, of which the newest that fits is current."""

import contextlib
import shutil
import uuid
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from steer.errors import SteerError
from steer.forecasting.metadata import ModelMetadata, spec_digest
from steer.study.atomic import replacing
from steer.study.lease import Lease
from steer.study.spec import Spec

KEPT = 3  # models, besides each case's newest, and those that live runs started with

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class ModelRef:
    name: str
    card: ModelMetadata


class _Label(msgspec.Struct):
    card: ModelMetadata
    checksum: int  # of the arrays


class ModelStore:
    def __init__(self, study: Path) -> None:
        self.folder = study / "models"
        self.lease = Lease(self.folder / ".training")
        self._spent = self.folder / "core-seconds"

    def current(self, spec: Spec, case: int) -> ModelRef | None:
        """A model for another case, tolerance, end or quantity is never current."""
        wanted = spec_digest(spec), case
        fitting = (m for m in self._models() if (m.card.spec_digest, m.card.case) == wanted)
        return next(fitting, None)

    def stamp(self, name: str) -> int:
        """Tells a model from an earlier one of its name, before models/ was deleted."""
        try:
            return (self.folder / name / "card.json").stat().st_mtime_ns
        except OSError:
            raise self._damaged(name) from None

    def load(self, name: str) -> tuple[ModelMetadata, Arrays]:
        label = self._label(name)
        path = self.folder / name / "arrays.safetensors"
        data = path.read_bytes() if path.exists() else b""
        if zlib.crc32(data) != label.checksum:
            raise self._damaged(name)
        return label.card, safetensors.numpy.load(data)

    def publish(
        self, card: ModelMetadata, arrays: Arrays, in_use: Collection[str | None]
    ) -> ModelRef:
        """For the holder of the lease."""
        data = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})
        label = msgspec.json.encode(_Label(card, zlib.crc32(data)))
        draft, earlier = self.folder / f".draft-{uuid.uuid4().hex}", self._names()
        draft.mkdir(parents=True)
        for file, content in (("arrays.safetensors", data), ("card.json", label)):
            with replacing(draft / file) as path:
                path.write_bytes(content)
        name = f"{int(earlier[0]) + 1 if earlier else 1:06}"
        draft.rename(self.folder / name)
        fitting = [m for m in self._models() if m.card.spec_digest == card.spec_digest]
        newest = {model.card.case: model.name for model in reversed(fitting)}
        kept = {*in_use, *newest.values()}
        unused = [self.folder / old for old in earlier[KEPT - 1 :] if old not in kept]
        for folder in [*unused, *self.folder.glob(".draft-*")]:
            shutil.rmtree(folder, ignore_errors=True)
        return ModelRef(name, card)

    def training_seconds(self) -> float:
        """The core time of all trainings so far."""
        try:
            return msgspec.json.decode(self._spent.read_bytes(), type=float)
        except (FileNotFoundError, msgspec.DecodeError):
            return 0.0

    def note_training(self, seconds: float) -> None:
        """For the holder of the lease."""
        with replacing(self._spent) as path:
            path.write_text(f"{self.training_seconds() + seconds:.3f}\n")

    def _models(self) -> Iterator[ModelRef]:
        """Those that can be read, the newest first."""
        for name in self._names():
            with contextlib.suppress(SteerError):
                yield ModelRef(name, self._label(name).card)

    def _names(self) -> list[str]:
        """The newest first."""
        return sorted((path.name for path in self.folder.glob("[0-9]" * 6)), reverse=True)

    def _label(self, name: str) -> _Label:
        try:
            return msgspec.json.decode((self.folder / name / "card.json").read_bytes(), type=_Label)
        except (OSError, msgspec.DecodeError):
            raise self._damaged(name) from None

    def _damaged(self, name: str) -> SteerError:
        study = self.folder.parent
        return SteerError(f"{self.folder / name} is damaged; `steer train {study}` makes a new one")


def under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    start = f"{prefix}/"
    return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}
