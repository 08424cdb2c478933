"""An input's text as it is compared: without comments, seeds and core counts.

What is left is split into its words and its values. The values are numbers and parameters' choices.
"""

import ast
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from adapters import all_conventions
from adapters.conventions import any_of
from steer.running.case import commands, digests, python_modules
from steer.study.cases.inputs import NUMBER, choice_value, number_value
from steer.study.spec import number

_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef
_QUOTED = r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
_HASH_COMMENT = re.compile(rf"{_QUOTED}|(?<!\S)#(?!include|define|if|else|endif)[^\n]*")
_LINE_COMMENT = re.compile(r"^[ \t]*(//|[%;!]).*$", re.MULTILINE)
_SEED_KEYWORDS = (r"seed\w*", "default_rng", "RandomState")
_CORE_KEYWORDS = ("threads", "n_?procs", "n_?cores", "ntasks", r"\bcores", r"\branks")
_RUN_NUMBER = r"\b(?:run|job|case|sim)[-_]?"
_MPI_IN_SCRIPT = (r"\b(mpirun|mpiexec|srun)(\s+-+(n|np|ntasks)[\s=]+\S+)?", r"(?<=\s-np )\d+\b")


def uncommented(text: str, path: Path, is_script: bool) -> str:
    """A file's text without the comments of the usual script and configuration languages."""
    module = python_modules.parsed(text) if path.suffix == ".py" else None
    if module:
        for node in ast.walk(module):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
        return ast.unparse(module).replace("    ", "> ")  # indentation has a meaning
    if not is_script or path.suffix == ".m":
        text = _LINE_COMMENT.sub("", text)
    return _HASH_COMMENT.sub(lambda found: found[1] or "", text)


def without_launchers(script: str) -> str:
    """A shell script without what sets the cores, and without the lines that only observe."""
    conventions = all_conventions()
    own_launchers = rf"\b{any_of(conventions.launchers)}\b"
    launching = any_of([*_MPI_IN_SCRIPT, own_launchers, *conventions.cores_in_scripts])
    observing_line = rf"(?m)^[ \t]*{commands.observers()}\b[^\n;&]*$"
    return re.sub(observing_line, "", re.sub(launching, "", script))


def of_shell_line(line: str) -> str:
    """A digest of a shell line, which its comments, launchers and blanks have no part in."""
    text = without_launchers(uncommented(line, Path(), is_script=True))
    return digests.of_text(" ".join(text.split()))


def split(text: str, choices: Collection[str], most: int) -> tuple[str, list[str]]:
    """A digest of the words, and the values. The values past the first `most` become one digest."""
    named = sorted((choice for choice in choices if number(choice) is None), key=len, reverse=True)
    choice_patterns = [rf"(?<!\w){re.escape(choice)}(?!\w)" for choice in named if choice]
    any_value = re.compile("|".join([*choice_patterns, NUMBER.pattern]))
    text = _idle_number().sub(r"\1", text)
    values = [
        choice_value(value) if value in named else number_value(value)
        for value in any_value.findall(text)
    ]
    if len(values) > most:
        values[most:] = [f"#{digests.of_text(' '.join(values[most:]))}"]
    words = any_value.sub("#", text).split()
    return digests.of_text(" ".join(words)), values


@cache
def _idle_number() -> re.Pattern[str]:
    """Matches a seed, a count of cores or a run's number. Group 1 is what stands before it."""
    conventions = all_conventions()
    keyword = any_of([*_SEED_KEYWORDS, *_CORE_KEYWORDS, *conventions.idle_keywords])
    separator = r"""["'\]]?[ \t]*[=:( \t][ \t]*"""
    assignment_word = rf"(?:{any_of(conventions.assignment_words)}[ \t]+)?"
    before = [
        keyword + separator + assignment_word,
        r"(?-i:\bNP=)",
        *conventions.before_seeds,
        _RUN_NUMBER,
    ]
    return re.compile(rf"({any_of(before)})\d+\b", re.IGNORECASE)


def is_table(text: str) -> bool:
    """Whether more than two thirds of its words are numbers, as in a table of a potential."""
    words = re.sub("#.*", "", text).split()
    numbers = sum(number(word) is not None for word in words)
    return 3 * numbers > 2 * len(words)
