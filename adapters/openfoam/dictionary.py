"""Reading an OpenFOAM dictionary: its text with its includes, and its entries."""

import contextlib
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.cells import calculate

_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
INCLUDE = re.compile(r'#(?:include|includeIfPresent|sinclude)\s+"([^"]+)"')
_CASE = re.compile(r"^(?:\$FOAM_CASE|\$\{FOAM_CASE\}|<case>|<(system|constant)>)")
INCLUDE_DEPTH = 5  # includes within includes


Entries = dict[str, "str | Entries"]  # a value is its words with blanks between them

_MACRO = re.compile(r"\$\{[^{}]*\}|\$[!:/.]*\w+(?:\.\w+)*")
_TOKEN = re.compile(
    r"#includeFunc\s+[\w.:/-]+(?:\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))?"
    r'|#(?:if|ifeq|ifEq|elif)\b[^\n]*|#(?:inputMode|includeEtc|remove)\s+(?:"[^"]*"|\([^)]*\)|\w+)'
    r'|#\{.*?#\}|"(?:\\.|[^"\\])*"|[{}();]|(?:\$\{[^{}]*\}|[^\s{}();"])+',
    re.DOTALL,
)
_INCLUDE_FUNC = re.compile(r"#includeFunc\s+([\w.:/-]+)\s*(?:\((.*)\))?", re.DOTALL)
_NAMED_ARGUMENT = re.compile(r"(\w+)\s*=\s*([^,]+)")
_CALCULATION = re.compile(r'#(?:eval|calc) ?(?:#\{(.*)#\}|\{(.*)\}|"(.*)")', re.DOTALL)
_ON = ("true", "on", "yes", "y", "t", "any", "1")
_NESTING_DEPTH = 20  # dictionaries within dictionaries


def control_dict(case: Path) -> Path:
    return case / "system" / "controlDict"


def dictionary_text(path: Path) -> str:
    """The file's text, without comments and with its includes. Empty if it cannot be read."""
    system = next((folder for folder in path.parents if folder.name == "system"), path.parent)
    return _with_includes(path, system.parent.absolute(), INCLUDE_DEPTH)


def uncommented(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or " ", text)


def _with_includes(path: Path, case: Path, depth: int) -> str:
    try:
        text = path.read_text(errors="replace")
    except OSError:
        return ""

    def included(directive: re.Match[str]) -> str:
        name = _CASE.sub(lambda folder: str(case / (folder[1] or "")), directive[1])
        file = path.parent / os.path.expandvars(name)
        return _with_includes(file, case, depth - 1) + "\n" if depth else ""

    return INCLUDE.sub(included, uncommented(text))


def read_entries(path: Path, outer: Sequence[Entries] = ()) -> Entries:
    """The file's entries; none if it cannot be read. Its macros may refer to `outer`."""
    entries: Entries = {}
    _read(iter(_TOKEN.findall(dictionary_text(path))), [*outer, entries], path.parent)
    return entries


def word(entries: Entries, keyword: str) -> str:
    """The keyword's value without quotes; empty if it has none."""
    value = entries.get(keyword, "")
    return value.strip('"') if isinstance(value, str) else ""


def subdictionary(entries: Entries, keyword: str) -> Entries:
    """The dictionary of that name; an empty one if there is none."""
    value = entries.get(keyword)
    return value if isinstance(value, dict) else {}


def is_on(entries: Entries, keyword: str) -> bool:
    return word(entries, keyword) in _ON


def number(entries: Entries, keyword: str) -> float | None:
    """The keyword's value, if it is a number or plain arithmetic in `#eval` or `#calc`."""
    value = entries.get(keyword)
    if not isinstance(value, str):
        return None
    try:
        result = calculate(_formula(value))
    except ValueError:
        return None
    return result if math.isfinite(result) else None


def _formula(value: str) -> str:
    calculation = _CALCULATION.fullmatch(value)
    return f"({''.join(calculation.groups(''))})" if calculation else value


def _read(tokens: Iterator[str], scopes: list[Entries], folder: Path) -> None:
    """Adds entries to the last of the scopes, up to its closing bracket. Later entries win."""
    entries = scopes[-1]
    for keyword in tokens:
        if keyword in ("}", ")"):
            return
        copied = _look_up(keyword, scopes) if keyword.startswith("$") else None
        if keyword.startswith("#"):
            _follow_directive(keyword, scopes, folder)
        elif isinstance(copied, dict):
            entries.update(copied)
        elif keyword != ";":
            first = next(tokens, ";")
            opens_dictionary = first == "{" or (keyword, first) == ("functions", "(")
            if opens_dictionary and len(scopes) < _NESTING_DEPTH:
                inner = dict(subdictionary(entries, keyword))
                entries[keyword] = inner
                _read(tokens, [*scopes, inner], folder)
            else:
                entries[keyword] = _replaced(_value(first, tokens), scopes)


def _value(first: str, tokens: Iterator[str]) -> str:
    words, depth, token = [], 0, first
    while token != ";" or depth > 0:
        words.append(token)
        depth += (token in ("(", "{")) - (token in (")", "}"))
        following = next(tokens, None)
        if following is None:
            break
        token = following
    return " ".join(words)


def _follow_directive(directive: str, scopes: list[Entries], folder: Path) -> None:
    """OpenFOAM's own templates are not read. Each is taken to be named after its type."""
    if directive.startswith("#includeEtc") and directive.endswith('.cfg"'):
        scopes[-1].setdefault("type", Path(directive.split('"')[1]).stem)
    elif directive.startswith("#remove"):
        for pattern in re.findall(r'[^\s"()]+', directive)[1:]:
            with contextlib.suppress(re.error):
                for keyword in [name for name in scopes[-1] if re.fullmatch(pattern, name)]:
                    del scopes[-1][keyword]
    elif call := _INCLUDE_FUNC.fullmatch(directive):
        name, arguments = call[1], " ".join((call[2] or "").split())
        own = read_entries(folder / name, scopes) if len(scopes) < _NESTING_DEPTH else {}
        function: Entries = {"type": name, **(subdictionary(own, name) or own)}
        for keyword, value in _NAMED_ARGUMENT.findall(arguments):
            function[keyword] = _replaced(value.strip(), scopes)
        scopes[-1][f"{name}({arguments})" if arguments else name] = function


def _replaced(value: str, scopes: list[Entries]) -> str:
    """The value with its macros replaced. One that is not defined stays."""
    whole = _look_up(value, scopes) if value.startswith("$") else None
    if isinstance(whole, str):
        return whole

    def replacement(macro: re.Match[str]) -> str:
        found = _look_up(macro[0], scopes)
        return _formula(found) if isinstance(found, str) else macro[0]

    return _MACRO.sub(replacement, value)


def _look_up(macro: str, scopes: list[Entries]) -> str | Entries | None:
    """Finds `$name`, `$a.b` or `${a/b}` from the nearest scope outwards, or in the environment.

    A leading `/`, `:` or `!` starts at the top, and `..` in the scope above.
    """
    name = macro.strip("${}")
    if name.startswith(("/", ":", "!")):
        scopes = scopes[:1]
    elif name.startswith(".."):
        scopes = scopes[:-1]
    for scope in reversed(scopes):
        found: str | Entries | None = scope
        for step in re.split(r"[./]", name.lstrip("/:!.")):
            found = found.get(step) if isinstance(found, dict) else None
        if found is not None:
            return found
    return os.environ.get(name)
