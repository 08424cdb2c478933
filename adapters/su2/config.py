"""Reading SU2's configuration files. The defaults are those of SU2 8."""

import glob
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from adapters.adapter import Average
from adapters.cells import number
from adapters.launch import Call

_OPTION = re.compile(r"^[ \t]*(\w+)[ \t]*=([^%\n]*)", re.MULTILINE)
_DEFAULT_ITERATIONS = 1000
_READ_IF_NAMED = (
    "FILENAMES_INTERPOLATOR",
    "ACTDISK_FILENAME",
    "BEM_PROP_FILENAME",
    "FEA_FILENAME",
    "REFERENCE_GEOMETRY_FILENAME",
    "PRESTRETCH_FILENAME",
)


@dataclass(frozen=True)
class Config:
    """The options of a case, or of one of its zones."""

    path: Path
    folder: Path  # where SU2 starts
    options: Mapping[str, list[str]]

    def text(self, name: str, default: str) -> str:
        return (self.options.get(name) or [default])[0]

    def keywords(self, name: str, *default: str) -> list[str]:
        return [word.upper() for word in self.options.get(name) or default]

    def is_on(self, name: str) -> bool:
        return self.keywords(name) == ["YES"]

    def number(self, name: str, default: float) -> float | None:
        return number(self.text(name, str(default)))

    def zones(self) -> list["Config"]:
        """Each zone's options, which start from these. A case with no list is its own zone."""
        paths = [self.folder / name for name in self.options.get("CONFIG_LIST", [])]
        zones = [Config(path, self.folder, {**self.options, **_options(path)}) for path in paths]
        return zones or [self]

    def is_multizone(self) -> bool:
        return self.is_on("MULTIZONE") or self.keywords("SOLVER") == ["MULTIPHYSICS"]


def config_of(call: Call) -> Config | None:
    """The file that ends in .cfg, or else the one that follows the program."""
    pairs = zip(call.words, call.words[1:], strict=False)
    following = [word for before, word in pairs if Path(before).name.startswith("SU2_CFD")]
    named = [word.removeprefix("--file=") for word in call.words if word.endswith(".cfg")]
    paths = (call.folder / name for name in [*named, *following])
    path = next((path for path in paths if path.is_file()), None)
    return Config(path, call.folder, _options(path)) if path else None


def end(config: Config) -> float | None:
    """The last row's place on the history's axis. SU2 counts from 0."""
    if not config.is_on("TIME_DOMAIN"):
        if config.is_multizone():
            count = config.number("OUTER_ITER", 1)
        else:
            option = "INNER_ITER" if "INNER_ITER" in config.options else "ITER"
            count = config.number(option, _DEFAULT_ITERATIONS)
        return None if count is None else count - 1
    steps, latest = config.number("TIME_ITER", 1), config.number("MAX_TIME", 1)
    size = _step_size(config)
    if steps is None or latest is None or size is None:
        return None
    return _on_axis(config, min(steps - 1, math.ceil(round(latest / size, 9))))


def averages(config: Config) -> tuple[Average, ...]:
    """The window of the time averages, if the case asks for any."""
    outputs = ("HISTORY_OUTPUT", "SCREEN_OUTPUT", "VOLUME_OUTPUT")
    fields = [word for zone in config.zones() for name in outputs for word in zone.keywords(name)]
    averaged = any(re.match(r"(D_)?TAVG_|TIME_AVERAGE|MEAN_", field) for field in fields)
    if not config.is_on("TIME_DOMAIN") or not averaged:
        return ()
    first = config.number("WINDOW_START_ITER", 0)
    if not first:
        return (Average("WINDOW_START_ITER"),)
    return (Average("WINDOW_START_ITER", _on_axis(config, first) or math.inf),)


def files_read(configs: list[Config]) -> tuple[Path, ...]:
    """The configurations, and the mesh, inlet, solution and table files that they use."""
    zones = [zone for config in configs for zone in config.zones()]
    read = [config.path for config in [*configs, *zones]]
    read += [path for zone in zones for path in _read_by(zone)]
    restarts = [zone for zone in zones if not zone.is_on("TIME_DOMAIN") and not _is_adjoint(zone)]
    written = {
        path for zone in restarts for path in _solutions(zone, "RESTART_FILENAME", "restart")
    }
    return tuple(path for path in dict.fromkeys(read) if path.is_file() and path not in written)


def _read_by(zone: Config) -> Iterator[Path]:
    if zone.keywords("MESH_FORMAT") not in (["RECTANGLE"], ["BOX"]):
        mesh = zone.text("MESH_FILENAME", "mesh")
        yield from (zone.folder / f"{mesh}{ending}" for ending in ("", ".su2", ".cgns"))
    if zone.is_on("SPECIFIED_INLET_PROFILE"):
        yield from _numbered(zone.folder / zone.text("INLET_FILENAME", "inlet.dat"))
    if zone.is_on("RESTART_SOL") or _is_adjoint(zone):
        yield from _solutions(zone, "SOLUTION_FILENAME", "solution")
    for option in _READ_IF_NAMED:
        yield from (zone.folder / name for name in zone.options.get(option, []))


def _solutions(zone: Config, option: str, default: str) -> Iterator[Path]:
    """The solution files that an option names. An unsteady run has two before RESTART_ITER."""
    stem = re.sub(r"\.(dat|csv)$", "", zone.text(option, default))
    first = int(zone.number("RESTART_ITER", 0) or 0)
    steps = (f"_{first - 1:05d}", f"_{first - 2:05d}") if zone.is_on("TIME_DOMAIN") else ("",)
    zones = "_[0-9]" if zone.is_multizone() or "CONFIG_LIST" in zone.options else ""
    for step in steps:
        for ending in (".dat", ".csv"):
            yield from _matching(zone.folder / stem, f"{zones}{step}{ending}")


def _numbered(path: Path) -> list[Path]:
    """SU2 adds the zone's number and the step's to the name."""
    return [path, *_matching(path.with_suffix(""), f"_[0-9]*{glob.escape(path.suffix)}")]


def _matching(stem: Path, pattern: str) -> list[Path]:
    return sorted(stem.parent.glob(glob.escape(stem.name) + pattern))


def _is_adjoint(zone: Config) -> bool:
    return zone.keywords("MATH_PROBLEM", "DIRECT") != ["DIRECT"]


def _step_size(config: Config) -> float | None:
    """The time step in seconds, unless a CFL number sets it anew at each step."""
    if config.number("UNST_CFL_NUMBER", 0):
        return None
    return config.number("TIME_STEP", 0) or None


def _on_axis(config: Config, step: float) -> float | None:
    """A step's place on the history's axis, which is the time if the history has that."""
    if not {"TIME_DOMAIN", "CUR_TIME"} & set(config.keywords("HISTORY_OUTPUT")):
        return step
    size = _step_size(config)
    return None if size is None else float(f"{step * size:.12g}")


def _options(path: Path) -> dict[str, list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return {}
    found = _OPTION.findall(re.sub(r"\\[ \t]*\n", " ", text))
    return {name.upper(): re.findall(r"[^\s(){}\[\],;]+", value) for name, value in found}
