"""Reading study.yaml, with errors that give the line."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from steer.errors import SteerError
from steer.study.spec import BadEntry, Spec

NAME = "study.yaml"
MOST_BYTES = 1_000_000
_MOST_ENTRIES = 100_000  # aliases can make a small file unfold without end

_KeyPath = tuple[str | int, ...]  # the keys and list positions that lead to an entry


def load(study: Path) -> Spec:
    return parse(read(study), study / NAME)


def read(study: Path) -> bytes:
    path = study / NAME
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise SteerError(f"{path} does not exist; `steer init {study}` writes one") from None
    if len(data) > MOST_BYTES:
        raise SteerError(f"{path} is larger than {MOST_BYTES:,} bytes; is it the right file?")
    return data


def parse(data: bytes, path: Path) -> Spec:
    lines: dict[_KeyPath, int] = {}
    try:
        return Spec.model_validate(_plain(yaml.compose(data, yaml.BaseLoader), (), lines, path))
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise SteerError(
            f"{path}, line {mark.line + 1 if mark else 1}: {error.problem}. Indent with blanks, "
            "close every bracket, and put quotes around text that holds any of * : , [ ] { } #"
        ) from None
    except yaml.YAMLError:
        raise SteerError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise SteerError(f"{path} is nested without end; remove its aliases") from None
    except ValidationError as error:
        raise SteerError(_explain(error, lines, path)) from None


def _plain(node: yaml.Node | None, keys: _KeyPath, lines: dict[_KeyPath, int], path: Path) -> Any:
    """The node as dicts, lists and text, noting in `lines` where each entry stands."""
    if len(lines) > _MOST_ENTRIES:
        raise RecursionError
    if isinstance(node, yaml.SequenceNode):
        lines.update({(*keys, i): item.start_mark.line + 1 for i, item in enumerate(node.value)})
        return [_plain(item, (*keys, i), lines, path) for i, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        entries = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise SteerError(f"{path}, line {line}: put quotes around text that starts with {{")
            if name in entries:
                raise SteerError(f"{path}, line {line}: {name!r} is given twice; keep one")
            lines[*keys, name] = line
            entries[name] = _plain(value, (*keys, name), lines, path)
        return entries
    if node is None or (node.value in ("null", "~") and not getattr(node, "style", None)):
        return ""
    return node.value


def _explain(error: ValidationError, lines: dict[_KeyPath, int], path: Path) -> str:
    first = error.errors()[0]
    keys = first["loc"]
    cause = first.get("ctx", {}).get("error")
    problem = str(cause or first["msg"])
    if first["type"] == "missing":
        keys, problem = keys[:-1], f"`{keys[-1]}` is missing; add it"
    elif first["type"] == "too_short":
        problem = "name at least one, like `T_probe: {tolerance: 0.2}`"
    elif first["type"] == "dict_type":
        problem = "write each one on its own line, as `name: ...`"
    line = _line_of((*keys, *cause.keys) if isinstance(cause, BadEntry) else keys, lines)
    section = ".".join(key for key in keys if isinstance(key, str))
    where = [str(path), f"line {line}" if line else "", section]
    return f"{', '.join(filter(None, where))}: {problem}"


def _line_of(keys: _KeyPath, lines: dict[_KeyPath, int]) -> int | None:
    """The line of the entry or, if the file lacks it, of the nearest one that would contain it."""
    while keys and keys not in lines:
        keys = keys[:-1]
    return lines.get(keys)
