"""Comparing runs of which some were watched, and not launched by steer.

Of a watched run, steer knows the files as they were once it was under way, and at most the
solver's own part of its command. So launched runs are cut down to what a watched one can show.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from msgspec.structs import replace as changed

from steer.study.cases import inputs
from steer.study.cases.differences import Comparison, compare
from steer.study.cases.inputs import ARGUMENT, COMMAND, Input
from steer.study.cases.items import RunInputs, StudyInputs, count_points, is_output


def compare_any(
    runs: Sequence[RunInputs], new: RunInputs, study: StudyInputs, lenient: bool = False
) -> Comparison:
    """Compares a new run with the runs of one case, whichever of them were watched."""
    launched = [run for run in runs if not run.watched]
    if launched and not new.watched:
        return compare(launched, new, study, lenient)
    cut_study = replace(study, runs=list(map(_as_if_watched, study.runs)))
    comparison = compare(list(map(_as_if_watched, runs)), _as_if_watched(new), cut_study, lenient)
    return replace(comparison, changed=(*comparison.changed, *_other_meshes(launched, new, study)))


def _as_if_watched(run: RunInputs) -> RunInputs:
    """The run's inputs, with the files that its command names known by name and not by place."""
    keys = {key: _key(key, one) for key, one in run.inputs.items()}
    kept = {}
    for key, one in run.inputs.items():
        if one.name != COMMAND:
            kept[keys[key]] = changed(one, optional=_may_be_unseen(key, one, run))
        elif key == COMMAND and not run.several_programs:
            kept[key] = changed(one, optional=True)
    if run.written is None:
        return replace(run, inputs=kept)
    entries = (entry.rpartition("|") for entry in run.written)
    written = [inputs.written_entry(keys.get(key, key), digest) for key, _, digest in entries]
    return replace(run, inputs=kept, written=written)


def _key(key: str, one: Input) -> str:
    return "file " + re.sub(r"\d+(\.\d+)?", "#", one.name) if key.startswith(ARGUMENT) else key


def _may_be_unseen(key: str, one: Input, run: RunInputs) -> bool:
    """Whether a file may be another program's. The solver's script or settings are never."""
    is_argument = key.startswith(ARGUMENT)
    return one.optional or (is_argument and not run.watched and one.kind != "settings")


def _other_meshes(launched: Sequence[RunInputs], new: RunInputs, study: StudyInputs) -> list[str]:
    """The mesh files that launched runs made themselves, and that a watched run has otherwise.

    Where they made different ones, only a run at the same point says which to expect.
    """
    found = []
    for key, one in new.inputs.items():
        if one.kind != "mesh" or not is_output(key, launched, new, study):
            continue
        makers = [run for run in launched if run.wrote(key)]
        made = {entry for run in makers for entry in run.written or () if _is_of(entry, key)}
        always_the_same = len(made) == 1 and count_points(makers) > 1
        alike = [run for run in makers if always_the_same or run.point_key == new.point_key]
        if alike and not any(new.found_leftover(key, run.written or ()) for run in alike):
            found.append(one.name)
    return found


def _is_of(written_entry: str, key: str) -> bool:
    return inputs.written_keys([written_entry]) == {key}
