"""How a user names a column: as in its header, or as `file:column`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from adapters.cells import spelt
from adapters.formats import Chunk

_LISTED = 60


def column_for(wanted: str, paths: Sequence[Path], chunk: Chunk) -> str | None:
    """The chunk's column that `wanted` names. `paths` are its source's and its file's."""
    readings = [wanted] + [
        wanted[i + 1 :]
        for i, letter in enumerate(wanted)
        if letter == ":" and any(_is_part(wanted[:i], path) for path in paths)
    ]
    for name in readings:
        if name in chunk.data:
            return name
    if chunk.any_case:
        names = [name for name in chunk.data if name != chunk.axis]  # T is not t
        return next(filter(None, (spelt(name, names) for name in readings)), None)
    return None


def spellings(found: Mapping[Path, Collection[str]]) -> dict[tuple[Path, str], str]:
    """The shortest way to write each column of each source that names no other."""
    holders: dict[str, list[Path]] = {}
    for source, names in found.items():
        for name in names:
            holders.setdefault(name, []).append(source)
    return {
        (source, name): _spelling(name, source, holders[name], len(found) > 1)
        for source, names in found.items()
        for name in names
    }


def listing(names: Collection[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(list(names)[:_LISTED]) + more


def _spelling(name: str, source: Path, holders: list[Path], several: bool) -> str:
    others = [other for other in holders if other != source]
    if not others and not (several and name[:1].isdigit()):  # probe 0, but of which field?
        return name
    for length in range(1, len(source.parts) + 1):
        part = "/".join(source.parts[-length:])
        if not any(_is_part(part, other) for other in others):
            return f"{part}:{name}"
    return f"{source}:{name}"


def _is_part(part: str, path: Path) -> bool:
    return any(f"/{part.strip('/')}/" in f"/{whole}/" for whole in (path, path.parent / path.stem))
