"""The mesh in a .cas.h5 file. Fluent numbers nodes, faces and cells from 1, in sections."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapters.fluent.grid import check_size
from adapters.fluent.plane import NoGrid
from adapters.rows import Array

_SOLID_ZONE = re.compile(r"^\(39 \((\d+) solid ", re.MULTILINE)


def setting(file: Any, name: str) -> str:
    return str(file["settings"][name][0].decode(errors="replace"))


def span(section: Any) -> slice:
    return slice(int(section.attrs["minId"][0]) - 1, int(section.attrs["maxId"][0]))


def gathered(sections: Iterable[Any], count: int) -> Array:
    """The values of all `count` entities, with NaN for those that are in no section."""
    sections = list(sections)
    values = np.full((count, *sections[0].shape[1:]), np.nan)
    for section in sections:
        values[span(section)] = section[()]
    return values


def nodes(case: Any) -> Array:
    mesh = case["meshes/1"]
    return gathered(mesh["nodes/coords"].values(), _count(mesh, "node"))


def cell_centres(case: Any) -> Array:
    """The mean of the middles of each cell's faces, in a mesh of two dimensions."""
    mesh = case["meshes/1"]
    if mesh.attrs["dimension"][0] != 2:
        raise NoGrid("its case has three dimensions; export a plane of it as ASCII")
    check_size(cells := _count(mesh, "cell"))
    corners, middles = nodes(case), np.zeros((_count(mesh, "face"), 2))
    for section in mesh["faces/nodes"].values():
        middles[span(section)] = corners[section["nodes"][()].reshape(-1, 2) - 1].mean(axis=1)
    sums, faces = np.zeros((cells + 1, 2)), np.zeros((cells + 1, 1))  # cell 0 is the outside
    for section in (*mesh["faces/c0"].values(), *mesh["faces/c1"].values()):
        np.add.at(sums, section[()], middles[span(section)])
        np.add.at(faces, section[()], 1)
    return sums[1:] / faces[1:]


def solid_cells(case: Any) -> NDArray[np.bool_]:
    """Where the case has no fluid, its solids are the domain."""
    mesh = case["meshes/1"]
    zones = mesh["cells/zoneTopology"]
    solids = set(map(int, _SOLID_ZONE.findall(setting(case, "Thread Variables"))))
    solid = np.zeros(_count(mesh, "cell"), dtype=bool)
    for zone, first, last in zip(zones["id"], zones["minId"], zones["maxId"], strict=True):
        solid[int(first) - 1 : int(last)] = zone in solids
    return ~solid if solid.all() else solid


def _count(mesh: Any, entity: str) -> int:
    return int(mesh.attrs[f"{entity}Count"][0])
