"""The adapters and formats that there are: those built in, and other packages' entry points."""

import contextlib
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.adapter import Adapter
from adapters.conventions import Conventions
from adapters.fluent import Fluent
from adapters.formats import FrameClock, Parser, WholeFormat
from adapters.lammps import Lammps
from adapters.launch import Launch
from adapters.openfoam import OpenFoam
from adapters.rows import AdapterError
from adapters.su2 import Su2
from adapters.tables.gromacs import XvgParser
from adapters.tables.hdf5 import Hdf5

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_TABLE = Adapter()
# The first to recognise a launch gets it. OpenFOAM comes late, since a folder is enough for it.
_BUILT_IN = (Lammps(), Su2(), Fluent(), OpenFoam(), _TABLE)
_WITHOUT_ADAPTER = (XvgParser,)


def find_adapter(name: str | None, launch: Launch) -> Adapter:
    """The adapter of that name or, with none, the built-in one that recognises the launch."""
    if name is None:
        # An import says less than a program: the script may only read the solver's results.
        by_program = (adapter for adapter in _BUILT_IN if adapter.recognises(launch))
        by_import = (adapter for adapter in _BUILT_IN if adapter.python_driver(launch))
        return next(chain(by_program, by_import), _TABLE)
    for adapter in _BUILT_IN:
        if adapter.name == name:
            return adapter
    entries = _entry_points()
    if name not in entries:
        valid = sorted({adapter.name for adapter in _BUILT_IN} | entries.keys())
        raise AdapterError(f"solver.adapter: there is no {name!r}; use one of {', '.join(valid)}")
    return _load(entries[name])


def launch_in(name: str | None, folder: Path) -> tuple[Adapter, Launch]:
    """The adapter and the likely launch of a run of which there is only its folder."""
    launch = Launch(folder, ())
    adapter = find_adapter(name, launch)
    if name is None and adapter is _TABLE:
        adapter = next((other for other in _BUILT_IN if other.likely_command(folder)), _TABLE)
    return adapter, Launch(folder, adapter.likely_command(folder))


def adapter_for_format(format: str) -> str:
    """The name of the adapter whose solver writes this format."""
    for adapter in adapters():
        formats = [parser.format for parser in adapter.text_formats]
        if format in formats or format.startswith(f"{adapter.name}-"):
            return adapter.name
    return _TABLE.name


def adapter_for_case(ending: str) -> Adapter | None:
    """The adapter that writes a case whose file has this ending."""
    return next((one for one in adapters() if ending and one.case_ending == ending), None)


@cache
def adapters() -> tuple[Adapter, ...]:
    """A package that fails to load only matters to a study that names it."""
    found: list[Adapter] = list(_BUILT_IN)
    for entry in _entry_points().values():
        with contextlib.suppress(AdapterError):
            found.append(_load(entry))
    return tuple(found)


@cache
def all_conventions() -> Conventions:
    """The conventions of all adapters together."""
    return sum((adapter.conventions for adapter in adapters()), Conventions())


def text_formats() -> list[type[Parser]]:
    """In the order in which they may claim a line. A plain table comes after them all."""
    own = [parser for adapter in adapters() for parser in adapter.text_formats]
    return [*own, *_WITHOUT_ADAPTER]


def whole_formats() -> list[type[WholeFormat]]:
    return [*(kind for adapter in adapters() for kind in adapter.whole_formats), Hdf5]


def frame_clocks() -> list[type[FrameClock]]:
    """The clocks of the formats whose frames may not know their own times."""
    return [kind.clock for kind in whole_formats() if kind.clock]


def _entry_points() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group="steer.adapters")}


def _load(entry: "EntryPoint") -> Adapter:
    where = f"solver.adapter: {entry.name} ({entry.value})"
    try:
        adapter = entry.load()()
    except Exception as error:  # another package's code can raise anything
        raise AdapterError(f"{where} failed to load: {error!r}; reinstall its package") from error
    if not isinstance(adapter, Adapter):
        raise AdapterError(f"{where} is no adapter; make it a subclass of adapters.Adapter")
    return adapter
