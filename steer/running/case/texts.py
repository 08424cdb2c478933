"""An input's text as it is compared: without comments, seeds and core counts, and in two parts."""

import ast
import re
from collections.abc import Collection
from pathlib import Path

from steer.running.case import digests, python_modules
from steer.running.case.commands import OBSERVERS
from steer.study.former_facts import NUMBER, spelt
from steer.study.inputs import choice_value
from steer.study.spec import number

_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef
_QUOTED = r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
_HASH_COMMENT = re.compile(rf"{_QUOTED}|(?<!\S)#(?!include|define|if|else|endif)[^\n]*")
_LINE_COMMENT = re.compile(r"^[ \t]*(//|[%;!]).*$", re.MULTILINE)
_IDLE_NUMBER = re.compile(
    r"""( (?: seed\w* | default_rng | RandomState | threads | n_?procs | n_?cores | ntasks
            | numberOfSubdomains
            | \b(?:cores|ranks) ) ["'\]]? [ \t]* [=:(\ \t] [ \t]* (?:(?:equal|index)[ \t]+)?
        | (?-i:\bNP=)
        | \b(?: velocity\ \S+\ create\ \S+ | langevin(?:\ \S+){3} | \d\ random\ \S+ )\    # LAMMPS
        | \b(?:run|job|case|sim)[-_]?
    ) \d+\b""",
    re.IGNORECASE | re.VERBOSE,
)
_LAUNCHER = re.compile(
    r"\b(mpirun|mpiexec|srun)(\s+-+(n|np|ntasks)[\s=]+\S+)?|\brun(Application|Parallel)\b"
    r"|\s-parallel\b|(?<=\s-t)\d+\b|(?<=\s-np )\d+\b"
)
_OBSERVING_LINE = re.compile(rf"^[ \t]*({OBSERVERS.pattern})\b[^\n;&]*$", re.MULTILINE)


def uncommented(text: str, path: Path, is_script: bool) -> str:
    """A file's text without the comments of the usual script and configuration languages."""
    if path.suffix == ".py" and (module := python_modules.parsed(text)):
        for node in ast.walk(module):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
        return ast.unparse(module).replace("    ", "> ")  # indentation has a meaning
    if not is_script or path.suffix == ".m":
        text = _LINE_COMMENT.sub("", text)
    return _HASH_COMMENT.sub(lambda found: found[1] or "", text)


def without_launchers(script: str) -> str:
    """A shell script without what sets the cores, and without the lines that only observe."""
    return _OBSERVING_LINE.sub("", _LAUNCHER.sub("", script))


def split(text: str, choices: Collection[str], most: int) -> tuple[str, list[str]]:
    """A digest of the words, and the numbers and choices. Those past `most` become one digest."""
    named = sorted((choice for choice in choices if number(choice) is None), key=len, reverse=True)
    patterns = [rf"(?<!\w){re.escape(choice)}(?!\w)" for choice in named if choice]
    pattern = re.compile("|".join([*patterns, NUMBER.pattern]))
    text = _IDLE_NUMBER.sub(r"\1", text)
    values = [choice_value(one) if one in named else spelt(one) for one in pattern.findall(text)]
    if len(values) > most:
        values[most:] = [f"#{digests.of_text(' '.join(values[most:]))}"]
    return digests.of_text(" ".join(pattern.sub("#", text).split())), values
