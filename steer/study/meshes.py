"""A study's meshes. Each is stored once, in a folder named by its digest, and never changes."""

import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from adapters.fields.mesh import Flat, Mesh, Slice
from steer.errors import SteerError

NOT_FLAT = (
    "the world model needs a mesh that lies in a plane across x, y or z, as a 2D case's does; "
    "give the fields a `plane`, or use `surrogate: auto`"
)
_CELLS, _SLICE, _FLAT = "cells.npz", "slice.npz", "flat.npz"


class _StoredMesh(Mesh):
    def __init__(self, folder: Path) -> None:
        with opened(folder / _CELLS) as file:
            super().__init__(file["centres"], file["sizes"])
        self._folder = folder

    def flat(self) -> Flat | None:
        if not (self._folder / _FLAT).exists():
            return None
        with opened(self._folder / _FLAT) as file:
            return Flat(**file)


class MeshStore:
    """The folder meshes/ of a study."""

    def __init__(self, study: Path) -> None:
        self.folder = study / "meshes"

    def add(self, mesh: Mesh) -> None:
        """Several runs may add the same mesh at once."""
        final, draft = self.folder / mesh.digest, self.folder / f".draft-{uuid.uuid4().hex}"
        if final.exists():
            return
        draft.mkdir(parents=True)
        try:
            np.savez(draft / _CELLS, centres=mesh.centres, sizes=mesh.sizes)
            plane = mesh.slice()
            if plane:
                np.savez(draft / _SLICE, cells=plane.cells, plane=plane.plane)
            flat = mesh.flat()
            if flat:
                np.savez_compressed(draft / _FLAT, **vars(flat))
            mesh.save(draft)
            draft.rename(final)
        except OSError:
            if not final.exists():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def move_to(self, other: "MeshStore") -> None:
        """Moves the meshes that the other store lacks."""
        for mesh in self.folder.glob("*"):
            other.folder.mkdir(exist_ok=True)
            if not (other.folder / mesh.name).exists():
                shutil.move(mesh, other.folder / mesh.name)

    def check(self, digest: str) -> None:
        """Raises `SteerError` if the mesh is not there."""
        with opened(self.folder / digest / _CELLS):
            pass

    def load(self, digest: str) -> Mesh:
        return _StoredMesh(self.folder / digest)

    def slice(self, digest: str) -> Slice | None:
        path = self.folder / digest / _SLICE
        if not path.exists():
            return None
        with opened(path) as file:
            return Slice(file["cells"], str(file["plane"]))


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The arrays of an .npz file. Each is read when it is asked for, and none is unpickled."""
    try:
        with np.load(path) as file:
            yield file
    except FileNotFoundError:
        raise SteerError(
            f"{path} is missing; with a run from another study, copy that study's meshes/ too"
        ) from None
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise SteerError(f"{path} is damaged ({error}); import the run again") from None
