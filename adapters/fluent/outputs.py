"""Where Fluent's output is: the files that a journal names, and those that take their place."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from adapters.fluent.ascii import HEAD
from adapters.fluent.journal import Journal, unquoted
from adapters.fluent.transcript import TranscriptParser
from adapters.formats import NUMBER, Place

USUAL = ("*.out", "*-*[0-9][0-9]")  # reports and exports, which the case file may have set up

_TITLE = re.compile(rb'"([^"\n]*)"\s*\n')
_REPORT = re.compile(_TITLE.pattern + rb'"')
_LEG = re.compile(r"(.+)_(\d+)_(\d+)")
_SERIES = re.compile(r"(?:/?file/)?transient-export/ascii")
_EXPORT_AT = re.compile(r'export/ascii\s+"?([^\s"]*%[tf][^\s"]*)')  # the step or the flow time


def patterns(journals: Sequence[Journal], folder: Path) -> tuple[str, ...]:
    named = (
        pattern if Path(pattern).is_absolute() else os.path.normpath(f"{start}/{pattern}")
        for journal in journals
        for start in [glob.escape(os.path.relpath(journal.folder, folder))]
        for pattern in (*USUAL, *_named(journal))
    )
    return tuple(dict.fromkeys(named)) or USUAL


def variants(pattern: str) -> tuple[str, ...]:
    ending = PurePosixPath(pattern).suffix
    if not ending or glob.has_magic(ending) or pattern == f"*{ending}":
        return ()
    return (f"{pattern.removesuffix(ending)}_{NUMBER}_{NUMBER}{ending}",)


def leg_place(path: Path, head: bytes) -> Place | None:
    """Beside name.out, Fluent writes name_1_1.out and then name_2_1.out, with the same title."""
    leg, title = _LEG.fullmatch(path.stem), _TITLE.match(head)
    if not leg or not title:
        return None
    first = path.with_stem(leg[1])
    first_title = _TITLE.match(_head(first))
    if title[1] != (first_title[1] if first_title else leg[1].encode()):
        return None
    return Place(first, float(f"{leg[2]}.{leg[3]:0>6}"))


def holds_output(folder: Path, watched: Sequence[str]) -> bool:
    names = (name for pattern in watched for name in glob.iglob(pattern, root_dir=folder))  # noqa: PTH207
    heads = (_head(folder / name) for name in names)
    return any(_REPORT.match(head) or HEAD.match(head) for head in heads)


def is_stray(format: str, path: Path, watched: Sequence[str]) -> bool:
    """A job's screen output is often an .out file, and its residuals are named like fields."""
    if format != TranscriptParser.format:
        return False
    caught_by = {PurePosixPath(pattern).name for pattern in watched if path.match(pattern)}
    return bool(caught_by) and caught_by <= set(USUAL)


def _named(journal: Journal) -> Iterator[str]:
    words = [unquoted(word) for statement in journal.statements for word in statement]
    in_report = False
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if "/" in word and " " not in word and word.lstrip("/").startswith(("solve/", "file/")):
            in_report = "report-files" in word
        if word == "file-name" and in_report:
            yield glob.escape(following if PurePosixPath(following).suffix else f"{following}.out")
        elif _SERIES.fullmatch(word):
            yield from _series(following)
        elif export := _EXPORT_AT.search(f"{word} {following}"):
            yield re.sub(r"%[tf]", NUMBER, glob.escape(export[1]))


def _series(name: str) -> Iterator[str]:
    yield f"{glob.escape(name)}-{NUMBER}[0-9][0-9]"
    if re.fullmatch(r"\.[A-Za-z]+", ending := PurePosixPath(name).suffix):
        yield f"{glob.escape(name.removesuffix(ending))}-{NUMBER}{ending}"


def _head(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(512)
    return b""
