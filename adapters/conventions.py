"""What a solver's commands and files mean, as far as the fingerprint of a case needs to know.

The conventions of all adapters hold for every launch. One command may run the programs of several
solvers, and a study may name the `table` adapter for any of them.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from adapters.launch import Program
from adapters.launch.cores import CoreOptions


@dataclass(frozen=True)
class Sections:
    """The text of a solver's control file, in the sections that are compared separately."""

    settings: str
    end_keyword: str
    end: str  # the entry that says when the run ends
    outputs: Mapping[str, str]  # by an output's name, what sets the meaning of its columns


@dataclass(frozen=True)
class ControlFile:
    """A file that mixes a case's settings with its end and its outputs."""

    name: str
    read: Callable[[Path], Sections]


@dataclass(frozen=True)
class DecomposedMesh:
    """How a solver stores a mesh that has been cut into a piece for each core."""

    name: str  # for all the pieces together
    piece: re.Pattern[str]  # matches the start of the path of a piece's file
    whole: str  # is part of the path of each file of the uncut mesh


# Given a program and its remaining arguments, this counts the idle words at their start.
IdleWords = Callable[[Program, Sequence[str]], int]


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """What one solver adds to the general rules. "Idle" means without a bearing on the results."""

    # In a command. All but `launcher_options` and `variable_options` are regular expressions.
    launchers: tuple[str, ...] = ()  # shell functions that run the program named after them
    launcher_options: tuple[str, ...] = ()  # their options that take a value
    shell_functions: tuple[str, ...] = ()  # other functions whose inner commands are left out
    observers: tuple[str, ...] = ()  # programs that change nothing in the results
    core_flags: tuple[str, ...] = ()  # arguments that only say how many cores are used
    core_options: tuple[CoreOptions, ...] = ()  # by which the cores of a run are counted
    idle_options: tuple[str, ...] = ()  # options that are idle, together with their values
    variable_options: tuple[str, ...] = ()  # options that are followed by a name and a value
    idle_words: tuple[IdleWords, ...] = ()  # for whatever a pattern cannot say

    # In the text of a file. All are regular expressions.
    cores_in_scripts: tuple[str, ...] = ()  # how `core_flags` look in a shell script
    idle_keywords: tuple[str, ...] = ()  # keywords whose number is idle
    assignment_words: tuple[str, ...] = ()  # words between a variable's name and its value
    before_seeds: tuple[str, ...] = ()  # the words before a seed that has no keyword
    computed_fields: tuple[str, ...] = ()  # a file that holds one is compared whole

    # Among the files of a case
    mesh_suffixes: tuple[str, ...] = ()  # without the dot
    mesh_folders: tuple[str, ...] = ()  # all files in these, or one folder down, are mesh files
    optional_folders: tuple[str, ...] = ()  # their files may come and go between runs
    settings_folders: tuple[str, ...] = ()  # their files are compared one by one, however many
    decomposed_meshes: tuple[DecomposedMesh, ...] = ()
    control_files: tuple[ControlFile, ...] = ()
    # Each gives the files of a case's folder that count only as a control file takes them in.
    included_files: tuple[Callable[[Path], set[Path]], ...] = ()

    def __add__(self, other: "Conventions") -> "Conventions":
        names = [field.name for field in fields(self)]
        return Conventions(**{name: getattr(self, name) + getattr(other, name) for name in names})


def any_of(patterns: Iterable[str]) -> str:
    """A regular expression that matches what any of these does; with none, it matches nothing."""
    return f"(?:{'|'.join(patterns) or '(?!)'})"


def option_length(words: Sequence[str]) -> int:
    """How many words the option at their start takes up, with its value if it has one."""
    value_follows = "=" not in words[0] and len(words) > 1 and not words[1].startswith("-")
    return 2 if value_follows else 1
