"""Fields for ParaView: an XDMF index, and beside it an HDF5 file with a dataset for each frame.

ParaView's readers disagree about slices of a dataset, so none is used.
"""

from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from steer.series import Array


class Index:
    def __init__(self, data: Any, name: str) -> None:
        """`data` is the open HDF5 file, and `name` what it will be called."""
        self._data, self._name, self._stored = data, name, 0
        self._root = Element("Xdmf", Version="2.0")
        self._domain = SubElement(self._root, "Domain")

    def add(
        self,
        run: str,
        times: Array,
        fields: Mapping[str, Array],
        simulated: int,
        mask: Array | None,
    ) -> None:
        """A series in time for each size of field. The first `simulated` times are no forecast."""
        shapes = list(dict.fromkeys(values.shape[1:] for values in fields.values()))
        for shape in shapes:
            name = run if len(shapes) == 1 else f"{run} {'x'.join(map(str, shape))}"
            series = SubElement(
                self._domain, "Grid", Name=name, GridType="Collection", CollectionType="Temporal"
            )
            marks = [self._item(np.full(shape, mark)) for mark in (0.0, 1.0)]
            solid = {"mask": self._item(mask)} if mask is not None and mask.shape == shape else {}
            for row, time in enumerate(times.tolist()):
                items = {n: self._item(v[row]) for n, v in fields.items() if v.shape[1:] == shape}
                items = {_free(n, fields): item for n, item in items.items()}
                forecast = row >= simulated
                grid = _grid(
                    series, name, time, shape, {**items, **solid, "forecast": marks[forecast]}
                )
                source = "forecast" if forecast else "simulated"
                SubElement(grid, "Information", Name="source", Value=source)

    def tree(self) -> "ElementTree[Element]":
        indent(self._root)
        return ElementTree(self._root)

    def _item(self, values: Array) -> Element:
        key, cells = str(self._stored), _solid_shape(values.shape)
        self._data[key] = values.reshape(cells)
        self._stored += 1
        item = Element("DataItem", Format="HDF", Precision="8", Dimensions=_words(cells))
        item.text = f"{self._name}:/{key}"
        return item


def _free(name: str, taken: Mapping[str, object]) -> str:
    """A quantity must not pass for one of the marks."""
    free = name
    while free in ("mask", "forecast") or (free != name and free in taken):
        free += "_"
    return free


def _grid(
    series: Element, name: str, time: float, shape: tuple[int, ...], items: Mapping[str, Element]
) -> Element:
    """Of unit cells, one cell thick: a study does not know its fields' lengths."""
    grid = SubElement(series, "Grid", Name=name, GridType="Uniform")
    SubElement(grid, "Time", Value=f"{time:.12g}")  # or rounding would add time steps
    nodes = _words(tuple(side + 1 for side in _solid_shape(shape)))
    SubElement(grid, "Topology", TopologyType="3DCoRectMesh", Dimensions=nodes)
    geometry = SubElement(grid, "Geometry", GeometryType="ORIGIN_DXDYDZ")
    for text in ("0 0 0", "1 1 1"):
        SubElement(geometry, "DataItem", Format="XML", Dimensions="3").text = text
    for quantity, item in items.items():
        SubElement(grid, "Attribute", Name=quantity, Center="Cell").append(item)
    return grid


def _solid_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) * (3 - len(shape)) + shape


def _words(numbers: tuple[int, ...]) -> str:
    return " ".join(map(str, numbers))
