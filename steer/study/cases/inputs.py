"""What a record keeps of each thing that its run read."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

import msgspec

from steer.study.spec import number

PATH_NAME = "name of path"  # begins the key of a name in the command that is no file at launch
COMMAND = "the command"  # the input that every launch has
ARGUMENT = "argument"  # begins the key of a file that the command names
# Two plain entries of a fingerprint.
WATCHED = "watched"  # the run was under way, so at most its solver's own command is known
SEVERAL_PROGRAMS = "several programs"  # the command runs more than the solver
WORDS = "|words"  # ends the key of an entry that is only a digest of a text
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?")

Fingerprint = Mapping[str, str]  # of a run, as its record holds it

# How readily a difference is put down to a parameter, from least to most.
Kind = Literal["program", "script", "data", "mesh", "settings"]


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """The fingerprint of one file, or of one part of a command."""

    name: str  # for messages, so it holds no word of the command but a file's name
    kind: Kind
    words: str = ""  # a digest of its text without the values; empty if it is compared whole
    values: str = ""  # its numbers and choices, or the digest of a file that is compared whole
    digest: str = ""  # of a file's bytes
    optional: bool = False  # it is compared only between runs that both have it
    outside: bool = False  # it lies outside the run's folder

    @property
    def content(self) -> str:
        """All that is compared of it."""
        return f"{self.words} {self.values}"


def number_value(text: str) -> str:
    """A number as it stands among an input's values, however it was spelt."""
    return f"{number(text) or 0.0:.12g}"


def choice_value(choice: str) -> str:
    """A parameter's choice as it stands among an input's values."""
    return "=" + "_".join(choice.split())


def encoded(inputs: Mapping[str, Input]) -> dict[str, str]:
    """The inputs as entries of a fingerprint."""
    return {key: msgspec.json.encode(one).decode() for key, one in inputs.items()}


def decoded(fingerprint: Fingerprint) -> dict[str, Input]:
    """The inputs in a fingerprint. Its other entries are plain words."""
    return {key: _decoded(text) for key, text in fingerprint.items() if text.startswith("{")}


@lru_cache(4096)
def _decoded(text: str) -> Input:
    return msgspec.json.decode(text, type=Input)


def written_entry(key: str, digest: str) -> str:
    """How `Record.written` lists an input, with the digest of what the run left there."""
    return f"{key}|{digest}"


def written_keys(entries: Iterable[str]) -> set[str]:
    """The inputs that these entries of `Record.written` stand for."""
    return {entry.rpartition("|")[0] for entry in entries}
