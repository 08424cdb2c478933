"""Writes a run's frames as an OpenFOAM case, on a copy of its own mesh."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from adapters.fields.mesh import FORECAST_MARK, Cells, ExportFrame, band_name
from adapters.openfoam.compressed import content, written
from adapters.openfoam.dictionary import uncommented
from adapters.rows import AdapterError

PARTS = "openfoam.json"  # in a stored mesh's folder: the cells of each of its parts

_PATCH = re.compile(r"([^\s{}()]+)\s*\{[^{}]*?(?<![\w])type\s+(\w+)\s*;")
# A field must have the type of such a patch as its own.
_CONSTRAINT = re.compile(r"empty|wedge|symmetry(Plane)?|(cyclic|processor|nonConformal)\w*")
_NO_DIMENSIONS = "[0 0 0 0 0 0 0]"
_LAST_LINE = f"// {'*' * 73} //\n"
_SYSTEM = {
    "controlDict": (
        "application none;\nstartFrom latestTime;\nstopAt noWriteNow;\ndeltaT 1;\n"
        "writeControl timeStep;\nwriteInterval 1;\nwriteFormat binary;\nwritePrecision 8;\n"
        "timePrecision 12;\n"
    ),
    "fvSchemes": (
        "ddtSchemes { default none; }\ngradSchemes { default Gauss linear; }\n"
        "divSchemes { default Gauss linear; }\n"
        "laplacianSchemes { default Gauss linear corrected; }\n"
        "interpolationSchemes { default linear; }\nsnGradSchemes { default corrected; }\n"
    ),
    "fvSolution": "",
}


def stored_mesh(folder: Path, part: int) -> Path:
    """Where a stored mesh has the polyMesh files of one of its parts."""
    return folder / "polyMesh" / str(part)


def write_case(marker: Path, mesh: Path, frames: Iterable[ExportFrame]) -> None:
    """`marker` is the .foam file, and `mesh` a stored mesh's folder."""
    if not (mesh / PARTS).exists():
        raise AdapterError(
            f"{marker}: the run's fields did not come from OpenFOAM's time folders; "
            f"export them as {marker.with_suffix('.pvd')}"
        )
    case, counts = marker.parent, json.loads((mesh / PARTS).read_text())
    parts, system = [case], dict(_SYSTEM)
    if len(counts) > 1:  # the solver's case had no whole mesh either
        parts = [case / f"processor{number}" for number in range(len(counts))]
        system["decomposeParDict"] = f"numberOfSubdomains {len(counts)};\nmethod scotch;\n"
    for name, text in system.items():
        _write(case / "system" / name, "dictionary", text.encode())
    (case / "constant").mkdir()
    for number, part in enumerate(parts):
        shutil.copytree(stored_mesh(mesh, number), part / "constant" / "polyMesh")
    patches = [_patches(part / "constant" / "polyMesh") for part in parts]
    edges = np.cumsum([0, *counts])
    for frame in frames:
        for number, part in enumerate(parts):
            cells = slice(edges[number], edges[number + 1])
            _write_time(part / f"{frame.time:.12g}", frame, cells, patches[number])
    marker.touch()


def _patches(mesh: Path) -> dict[str, str]:
    """Each patch's type, by its name."""
    text = content(written(mesh / "boundary"))
    return dict(_PATCH.findall(uncommented(text.decode(errors="replace"))))


def _write_time(folder: Path, frame: ExportFrame, cells: slice, patches: Mapping[str, str]) -> None:
    note = "forecast by steer, and not simulated" if frame.is_forecast else "simulated"

    def write(name: str, values: Cells, dimensions: str, fixed: Mapping[str, str]) -> None:
        kind = "Scalar" if values.ndim == 1 else "Vector"
        start = f"dimensions {dimensions};\ninternalField ".encode()
        body = start + _internal(values) + _boundary(patches, fixed).encode()
        _write(folder / name, f"vol{kind}Field", body, note)

    for field, values in frame.values.items():
        name, header = field.rpartition("/")[2], json.loads(frame.headers[field])
        write(name, values[cells], header["dimensions"], header["fixed"])
        write(band_name(name), frame.half_widths[field][cells], header["dimensions"], {})
    write(FORECAST_MARK, np.array([float(frame.is_forecast)]), _NO_DIMENSIONS, {})


def _internal(values: Cells) -> bytes:
    if values.ndim == 1 and len(values) and (values == values[0]).all():
        return f"uniform {float(values[0])!r};\n".encode()
    start = f"nonuniform List<{'scalar' if values.ndim == 1 else 'vector'}>\n{len(values)}\n("
    return start.encode() + values.astype("<f8").tobytes() + b");\n"


def _boundary(patches: Mapping[str, str], fixed: Mapping[str, str]) -> str:
    """A patch has its one fixed value, or else the values of the cells beside it."""
    entries = []
    for name, kind in patches.items():
        if _CONSTRAINT.fullmatch(kind):
            entry = f"type {kind};"
        elif name in fixed:
            entry = f"type fixedValue; value {fixed[name]};"
        else:
            entry = "type zeroGradient;"
        entries.append(f"    {name} {{ {entry} }}\n")
    return f"boundaryField\n{{\n{''.join(entries)}}}\n"


def _write(path: Path, kind: str, body: bytes, note: str = "written by steer") -> None:
    form = "ascii" if kind == "dictionary" else "binary"
    header = (
        f"FoamFile\n{{\n    version 2.0;\n    format {form};\n    class {kind};\n"
        f'    arch "LSB;label=32;scalar=64";\n    note "{note}";\n    object {path.name};\n}}\n'
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.encode() + body + _LAST_LINE.encode())
