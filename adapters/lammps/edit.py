"""Putting lines around the last run, in copies of a LAMMPS script and of its includes."""

import re
from collections.abc import Sequence

from adapters.copies import CannotCopy
from adapters.lammps.script import OTHER_RUNS, RUNS, Command, Line, Script, nested, with_nested

_RESULT = re.compile(r"\$|^[cfv]_")  # a value that is not known before the run


def copies_with(
    script: Script, before: Sequence[str], after: Sequence[str], stem: str
) -> dict[str, str]:
    """By file name, the text of the script's copy, and of each include down to the last run."""
    last = script.last_run()
    if last is None:
        raise CannotCopy("it finds no plain run or minimize command")
    earlier, later = script.split_at_last_run()
    *includes, run = script.lines[last]
    _check_is_last(script.commands[last], earlier, later)
    _check_takes_fix(script.commands[last], earlier)
    _check_files(includes, earlier)
    names = [f"{stem}.{depth}.lmp" for depth in range(len(includes) + 1)]
    pairs = zip(includes, names[1:], strict=True)
    texts = [_replaced(line, [f"include {name}"]) for line, name in pairs]
    texts.append(_replaced(run, [*before, run.text[run.start : run.end], *after]))
    return dict(zip(names, texts, strict=True))


def check_results_unused(later: Sequence[Command]) -> None:
    """After a stop, such a command would fail, or give a value of the stop for one of the end."""
    for words in with_nested(later):
        arguments = [word for word in words if words[0] != "variable" or "$" in word]
        if any(map(_RESULT.search, arguments)):
            raise CannotCopy(
                f"`{words[0]}` after the last run uses its results, and a stop would change them"
            )


def _replaced(line: Line, new: Sequence[str]) -> str:
    return line.text[: line.start] + "\n".join(new) + "\n" + line.text[line.end :]


def _check_is_last(run: Command, earlier: list[Command], later: list[Command]) -> None:
    following = [*nested(run), *with_nested(later)]
    earlier_labels = {tuple(words[1:]) for words in earlier if words[0] == "label"}
    for name, *arguments in following:
        if name in RUNS | OTHER_RUNS or "$" in name:
            raise CannotCopy(f"`{name}` may start another run after the last that it can see")
        label = tuple(arguments[1:])
        if name == "jump" and (not label or label in earlier_labels or "$" in label[0]):
            raise CannotCopy("the last run is in a loop")
    for name, *arguments in [*with_nested(earlier), *following]:
        if name == "jump" and arguments[:1] != ["SELF"]:
            raise CannotCopy("a jump that names a file would leave the copy")


def _check_takes_fix(run: Command, earlier: list[Command]) -> None:
    """With `pre no`, LAMMPS takes no notice of a new fix, unless this is its first run."""
    skips_setup = re.search(r" pre (no|off|false|0)\b", " ".join(run)) and "every" not in run
    if skips_setup and any(words[0] in RUNS for words in with_nested(earlier)):
        raise CannotCopy("the last run has `pre no`, which rules out a new fix")


def _check_files(includes: Sequence[Line], earlier: list[Command]) -> None:
    """The copies must be found, and must stand for the very files that LAMMPS would have read."""
    commands = list(with_nested(earlier))
    if any(words[:2] == ["shell", "cd"] for words in commands):
        raise CannotCopy("the script changes its folder")
    if any("$" in line.text[line.start : line.end] for line in includes):
        raise CannotCopy("a variable names the include that holds the last run")
    if includes and any(map(_may_write_script, commands)):
        raise CannotCopy("the script might write the include that holds the last run")


def _may_write_script(words: Command) -> bool:
    prints_to_file = words[0] == "print" and bool({"file", "append"} & set(words[2:]))
    return prints_to_file or words[0] in ("shell", "python")
