"""What a record keeps of each thing that its run read."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

import msgspec

PATH_NAME = "name of path"  # begins the key of a name in the command that is no file at launch
COMMAND = "the command"  # the input that every launch has
WORDS = "|words"  # ends the key of a fact that is a digest of a text

Fingerprint = Mapping[str, str]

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


def choice_value(choice: str) -> str:
    """A parameter's choice as it stands among an input's values."""
    return "=" + "_".join(choice.split())


def encoded(inputs: Mapping[str, Input]) -> dict[str, str]:
    """The inputs as a record's facts."""
    return {key: msgspec.json.encode(one).decode() for key, one in inputs.items()}


def decoded(fingerprint: Fingerprint) -> dict[str, Input]:
    """The inputs among a record's facts. Its other facts are plain words."""
    return {key: _decoded(text) for key, text in fingerprint.items() if text.startswith("{")}


@lru_cache(4096)
def _decoded(text: str) -> Input:
    return msgspec.json.decode(text, type=Input)


def written_entry(key: str, digest: str) -> str:
    """How `Record.written` lists an input, with the digest of what the run left there."""
    return f"{key}|{digest}"


def written_key(entry: str) -> str:
    """The input that an entry of `Record.written` stands for."""
    return entry.rpartition("|")[0]
