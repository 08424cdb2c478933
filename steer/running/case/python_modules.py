"""The user's own modules, which a Python script imports from its folder."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

_MOST_MODULES = 200


def parsed(text: str) -> ast.Module | None:
    """None for a text that this Python cannot read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def module_files(root: Path, name: str) -> list[Path]:
    """The files under `root` that an import of this dotted name runs."""
    found = []
    for part in filter(None, name.split(".")):
        found += [root / f"{part}.py", root / part / "__init__.py", *root.glob(f"{part}.*so")]
        root /= part
    return [path for path in found if path.is_file()]


def imported(script: Path, root: Path) -> list[Path]:
    """All that the script imports from `root`, directly or through other modules there."""
    found = [script]
    for path in found:
        if path.suffix != ".so" and len(found) < _MOST_MODULES:
            found += [one for one in dict.fromkeys(_imports(path, root)) if one not in found]
    return found[1:]


def _imports(path: Path, root: Path) -> Iterator[Path]:
    try:
        module = parsed(path.read_text(errors="replace"))
    except OSError:
        return
    for node in ast.walk(module) if module else ():
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(root, alias.name)
        elif isinstance(node, ast.ImportFrom):
            base = path.joinpath(*[".."] * node.level).resolve() if node.level else root
            for alias in node.names:
                yield from module_files(base, f"{node.module or ''}.{alias.name.strip('*')}")
