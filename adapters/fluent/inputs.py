"""The files that Fluent journals read, and do not themselves write."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.fluent.journal import Journal, plain_words

_READS = re.compile(
    r"(.*/)?(read-[\w-]+|r(c|d|cd)|replace(-mesh)?|append-mesh(-data)?|import(/.*|-from-tsv)?"
    r"|(compiled|interpreted)-functions(/.*)?)"
)
_WRITES = re.compile(r"(.*/)?(write-[\w-]+|w(c|d|cd))")
_CASE_AND_DATA = re.compile(r"(.*/)?((read|write)-case-data|[rw]cd)")
_DATA = re.compile(r"(.*/)?((read|write)-data|[rw]d)")
_PACKINGS = ("", ".h5", ".gz")


def files_read(journals: Sequence[Journal]) -> tuple[Path, ...]:
    """The journals, and the case, data, mesh, profile and UDF files that they name."""
    read = [path for journal in journals for path in (*journal.files, *_named(journal, _READS))]
    read += [path for journal in journals for path in _library_sources(journal)]
    written = {os.path.normpath(path) for journal in journals for path in _named(journal, _WRITES)}
    return tuple(path for path in dict.fromkeys(read) if os.path.normpath(path) not in written)


def _named(journal: Journal, kind: re.Pattern[str]) -> Iterator[Path]:
    for words in map(plain_words, journal.statements):
        at = next((i for i, word in enumerate(words) if kind.fullmatch(word)), len(words))
        for argument in filter(None, words[at + 1 :]):
            paths = (journal.folder / name for name in _spellings(words[at], argument))
            yield from filter(os.path.isfile, paths)


def _spellings(command: str, name: str) -> list[str]:
    """Fluent adds the ending that a name lacks, and takes a case's data from beside it."""
    stem = re.sub(r"\.(cas|dat|msh)(\.h5|\.gz)?$", "", name)
    if _CASE_AND_DATA.fullmatch(command):
        kinds = [".cas", ".dat"]
    elif stem != name:
        kinds = [name[len(stem) :][:4]]
    else:
        kinds = [".dat"] if _DATA.fullmatch(command) else [".cas", ".msh", ".prof"]
    packings = [name[-3:]] if stem != name and name.endswith(_PACKINGS[1:]) else _PACKINGS
    return [name, *(f"{stem}{kind}{packing}" for kind in kinds for packing in packings)]


def _library_sources(journal: Journal) -> list[Path]:
    """Those of the UDF libraries that it loads. A library that it compiles is its output."""
    commands = [" ".join(plain_words(statement)) for statement in journal.statements]
    if any(re.search(r"compiled-functions[/ ]compile\b", command) for command in commands):
        return []
    loads = (re.search(r"compiled-functions[/ ]load (.+)", command) for command in commands)
    sources = (journal.folder / load[1] / "src" for load in loads if load)
    return sorted(path for folder in sources for path in folder.glob("*.[ch]") if path.is_file())
