"""A study's models on disk: folders that never change, of which the newest that fits is current.

Nothing here imports torch, so a run can read a model's metadata beside its solver.
"""

import contextlib
import hashlib
import shutil
import uuid
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from steer.errors import SteerError
from steer.stopping.calibration import Calibration, CalibrationTable
from steer.stopping.problem import Problem
from steer.stopping.replay import Replay
from steer.stopping.rules import Experience
from steer.stopping.rules.calibrated import CalibratedRule
from steer.study.owner import Lease
from steer.study.spec import Spec
from steer.study.writing import replacing

MODEL_VERSION = 6  # raise it when stored arrays change their meaning: studies then retrain
KEPT = 3  # models, besides each case's newest, and those that live runs started with
TABLE = "table"  # the group of arrays that holds the calibration table
MESH = "mesh"  # the group that a run needs for its fields. It is large, so it has its own file.
_METADATA, _ARRAYS = "card.json", "arrays.safetensors"
_NAME_DIGITS = 6

Arrays = Mapping[str, NDArray[Any]]


def spec_digest(spec: Spec) -> str:
    """Of all in study.yaml that a model or its threshold depends on."""
    parts = {
        "version": MODEL_VERSION,
        "parameters": {name: (one.scale, one.choices) for name, one in spec.parameters.items()},
        "defaults": spec.defaults,
        "stopping": spec.stopping.model_dump(include={"risk", "after", "prior", "skip"}),
        **({"fields": spec.fields} if spec.fields else {}),
        **spec.model_dump(include={"time", "quantities", "behaviour", "surrogate", "world"}),
    }
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


@dataclass(frozen=True)
class Provenance:
    """The state of the study that a model was trained in, to tell when it is out of date."""

    spec_digest: str = ""
    case: int = 1
    launches: dict[str, float] = field(default_factory=dict)  # of the runs that it learned from
    evidence: float = 0.0  # how much those were, in whole runs
    interrupted: tuple[str, ...] = ()  # the runs that it counts as wrongly forecast for that
    paused_at: float | None = None  # the latest pause that audits had caused


@dataclass(frozen=True)
class ModelMetadata:
    """All that can be known of a model without loading its arrays."""

    forecaster: str  # its kind
    settings: dict[str, Any]  # the forecaster's own
    problem: Problem
    provenance: Provenance
    risk: float
    calibration: Calibration
    replay: Replay
    runs: int  # that it was trained on
    seconds: float = 0.0  # that the training took

    @property
    def rule(self) -> CalibratedRule:
        """The stop rule that goes by this model alone, with no study around it."""
        return CalibratedRule(Experience(self.risk, calibration=self.calibration))


@dataclass(frozen=True)
class ModelRef:
    """A model in the store."""

    name: str
    metadata: ModelMetadata


class _MetadataFile(msgspec.Struct):
    metadata: ModelMetadata
    checksum: int  # of the arrays


class ModelStore:
    """The folder models/ of a study."""

    def __init__(self, study: Path) -> None:
        self.folder = study / "models"
        self.lease = Lease(self.folder / ".training")
        self._spent, self._failure = self.folder / "core-seconds", self.folder / "failure"

    def current(self, spec: Spec, case: int) -> ModelRef | None:
        """A model for another case, tolerance, end or quantity is never current."""
        models = self._models_for(spec_digest(spec))
        return next((model for model in models if model.metadata.provenance.case == case), None)

    def stamp(self, name: str) -> int:
        """Tells a model from an earlier one of its name, before models/ was deleted."""
        try:
            return (self.folder / name / _METADATA).stat().st_mtime_ns
        except OSError:
            raise self._damaged(name) from None

    def metadata(self, name: str) -> ModelMetadata:
        return self._metadata_file(name).metadata

    def load(self, name: str) -> tuple[ModelMetadata, Arrays]:
        file = self._metadata_file(name)
        path = self.folder / name / _ARRAYS
        data = path.read_bytes() if path.exists() else b""
        if zlib.crc32(data) != file.checksum:
            raise self._damaged(name)
        return file.metadata, safetensors.numpy.load(data)

    def mesh_arrays(self, name: str) -> Arrays:
        """Of a model with fields on a mesh."""
        try:
            return safetensors.numpy.load_file(self.folder / name / f"{MESH}.safetensors")
        except (OSError, safetensors.SafetensorError):
            raise self._damaged(name) from None

    def table(self, name: str) -> CalibrationTable:
        return CalibrationTable(**under(TABLE, self.load(name)[1]))

    def publish(
        self, metadata: ModelMetadata, arrays: Arrays, in_use: Collection[str | None]
    ) -> ModelRef:
        """For the holder of the lease."""
        arrays = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
        mesh = under(MESH, arrays)
        data = safetensors.numpy.save(
            {k: v for k, v in arrays.items() if not k.startswith(f"{MESH}/")}
        )
        text = msgspec.json.encode(_MetadataFile(metadata, zlib.crc32(data)))
        draft, earlier = self.folder / f".draft-{uuid.uuid4().hex}", self._names()
        draft.mkdir(parents=True)
        for file, content in ((_ARRAYS, data), (_METADATA, text)):
            with replacing(draft / file) as path:
                path.write_bytes(content)
        if mesh:
            with replacing(draft / f"{MESH}.safetensors") as path:
                path.write_bytes(safetensors.numpy.save(mesh))
        name = f"{int(earlier[0]) + 1 if earlier else 1:0{_NAME_DIGITS}}"
        draft.rename(self.folder / name)
        oldest_first = reversed(list(self._models_for(metadata.provenance.spec_digest)))
        newest_of_case = {model.metadata.provenance.case: model.name for model in oldest_first}
        kept = {*in_use, *newest_of_case.values()}
        unused = [self.folder / old for old in earlier[KEPT - 1 :] if old not in kept]
        for folder in [*unused, *self.folder.glob(".draft-*")]:
            shutil.rmtree(folder, ignore_errors=True)
        return ModelRef(name, metadata)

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

    def failure(self) -> str:
        """Why the last training gave no model, if it did not and no other is under way."""
        return "" if self.lease.held() else self._noted_failure()

    def note_failure(self, cause: str) -> str:
        """For the holder of the lease. With no cause, there was none. Gives the one before."""
        before = self._noted_failure()
        if cause:
            with replacing(self._failure) as path:
                path.write_text(f"{cause}\n")
        else:
            self._failure.unlink(missing_ok=True)
        return before

    def _noted_failure(self) -> str:
        try:
            return self._failure.read_text(errors="replace").strip()
        except FileNotFoundError:
            return ""

    def _models_for(self, digest: str) -> Iterator[ModelRef]:
        """Those that can be read, the newest first."""
        for name in self._names():
            with contextlib.suppress(SteerError):
                metadata = self._metadata_file(name).metadata
                if metadata.provenance.spec_digest == digest:
                    yield ModelRef(name, metadata)

    def _names(self) -> list[str]:
        """The newest first."""
        folders = self.folder.glob("[0-9]" * _NAME_DIGITS)
        return sorted((folder.name for folder in folders), reverse=True)

    def _metadata_file(self, name: str) -> _MetadataFile:
        try:
            return _decoded((self.folder / name / _METADATA).read_bytes())
        except (OSError, msgspec.DecodeError):
            raise self._damaged(name) from None

    def _damaged(self, name: str) -> SteerError:
        study = self.folder.parent
        return SteerError(f"{self.folder / name} is damaged; `steer train {study}` makes a new one")


@lru_cache(2 * KEPT)
def _decoded(text: bytes) -> _MetadataFile:
    """A program that forecasts asks for the current model every time."""
    return msgspec.json.decode(text, type=_MetadataFile)


def under(group: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """The arrays of one group, by their own names."""
    start = f"{group}/"
    return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}
