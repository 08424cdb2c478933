"""run.h5: one ended run, laid out so that xarray opens it."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import h5py
import msgspec
import numpy as np

from steer.errors import SteerError
from steer.series import Array, Series
from steer.stopping.forecast import Forecast
from steer.study.record import FORMAT_VERSION, Record, Run
from steer.study.writing import replacing

_FORECAST_CURVES = ("mean", "lower", "upper")
_RESERVED_NAMES = ("time", "mask", "forecast", ".")
_OTHERS = "others"  # the group of the other columns
_OTHERS_ASIDE = "%others"  # that group, where a quantity has its name; `_key` never gives this
_TEXT = h5py.string_dtype()
_TEXT_TYPE = h5py.h5t.py_create(_TEXT)
# HDF5 refuses to open a file without a lock while the process has it open with one, as xarray does.
# It only compares files that have the same driver, so runs are read with another than the default.
_READING = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
_READING.set_fapl_stdio()
_READING.set_file_locking(False, False)


def write(path: Path, run: Run) -> None:
    """The file is made in memory first, since HDF5 cannot close one on a full disk."""
    image = io.BytesIO()
    _write(image, run)
    with replacing(path) as temporary:
        temporary.write_bytes(image.getbuffer())


def _write(image: io.BytesIO, run: Run) -> None:
    with h5py.File(image, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["record"] = msgspec.json.encode(run.record).decode()
        write_series(file, run.rows.times, run.rows.values)
        write_mask(file, run.mask)
        if run.others is not None:
            group = file.create_group(_OTHERS_ASIDE if _OTHERS in file else _OTHERS)
            write_series(group, run.rows.times, {"values": run.others})
        if run.forecast:
            for curve in _FORECAST_CURVES:
                group = file.create_group(f"forecast/{curve}")
                values = getattr(run.forecast, curve)
                write_series(group, run.forecast.times, values, "forecast_time")


def read_record(path: Path) -> Record:
    """Through h5py's lower level, at a third of the cost: a study may have 10,000 runs."""
    file = h5py.h5f.open(bytes(path), h5py.h5f.ACC_RDONLY, _READING)
    try:
        return _record(file, path)
    finally:
        file.close()


def read(path: Path) -> Run:
    with h5py.File(h5py.h5f.open(bytes(path), h5py.h5f.ACC_RDONLY, _READING)) as file:
        record = _record(file.id, path)
        forecast = None
        if "forecast" in file:
            mean, lower, upper = (
                _read_quantities(file["forecast"][curve]) for curve in _FORECAST_CURVES
            )
            times = file["forecast/mean/forecast_time"][()]
            forecast = Forecast(
                True, record.reason, times, mean, lower, upper, record.final, record.tolerances
            )
        mask = file["mask"][()].astype(float) if "mask" in file else None
        others = None
        if record.other_columns:
            others = file[_OTHERS_ASIDE if _OTHERS_ASIDE in file else _OTHERS]["values"][()]
        rows = Series(file["time"][()], _read_quantities(file))
        return Run(record, rows, forecast, mask, others)


def _record(file: Any, path: Path) -> Record:
    version, text = np.empty((), np.int64), np.empty((), _TEXT)
    h5py.h5a.open(file, b"format_version").read(version, h5py.h5t.NATIVE_INT64)
    if version > FORMAT_VERSION:
        raise SteerError(f"{path} has format {version}, from a newer steer; upgrade to read it")
    h5py.h5a.open(file, b"record").read(text, _TEXT_TYPE)
    return msgspec.json.decode(text.item(), type=Record)


def _key(name: str) -> str:
    """A quantity's name as a dataset's, percent-encoded so that it can be read back.

    HDF5 takes / for a folder, and the file's layout uses some names itself.
    """
    key = name.replace("%", "%25").replace("/", "%2F")
    is_reserved = key in _RESERVED_NAMES or key.startswith(("axis_", "forecast_"))
    return f"%{ord(key[0]):02X}{key[1:]}" if is_reserved else key


def write_series(group: Any, times: Array, values: Mapping[str, Array], axis: str = "time") -> None:
    scale = group.create_dataset(axis, data=times)
    scale.make_scale(axis)
    for name, data in values.items():
        dataset = group.create_dataset(_key(name), data=data, fletcher32=data.size > 0)
        dataset.attrs["long_name"] = name
        dataset.dims[0].attach_scale(scale)
        _attach_axes(group, dataset, 1)


def write_mask(group: Any, mask: Array | None) -> None:
    if mask is not None:
        _attach_axes(group, group.create_dataset("mask", data=mask.astype("i1")), 0)


def axis_names(shape: tuple[int, ...]) -> list[str]:
    """The names of a field's own axes. Fields of the same shape share them."""
    return [f"axis_{number}_{size}" for number, size in enumerate(shape)]


def _attach_axes(group: Any, dataset: Any, first: int) -> None:
    shape = dataset.shape[first:]
    for number, name in enumerate(axis_names(shape)):
        if name not in group:
            group.create_dataset(name, data=np.arange(shape[number])).make_scale(name)
        dataset.dims[first + number].attach_scale(group[name])


def _read_quantities(group: Any) -> dict[str, Array]:
    return {unquote(key): item[()] for key, item in group.items() if "long_name" in item.attrs}
