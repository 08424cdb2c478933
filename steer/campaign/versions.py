"""The versions of a campaign's run template that a study has seen, and what each was made of.

A version is fingerprinted as a run is, but before any parameter is filled in. So no difference
between two versions can follow the point, and each part is compared by a single digest.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from adapters import Adapter, Launch
from steer.running.case import commands, digests, input_files, texts
from steer.running.case.fingerprinting import Fingerprinter
from steer.running.case.input_files import InputFiles
from steer.series import Point
from steer.study import cases
from steer.study.cases import former, inputs
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.writing import replacing

_FILE = ".recipes"


class Part(msgspec.Struct, frozen=True):
    """One file or setting of a run template. Its `repr` goes into the name of a version."""

    name: str
    digest: str
    optional: bool = False  # it is compared only between versions that both have it
    input: str = ""  # its key among a run's inputs, if it lies outside the template's folder


class Version(msgspec.Struct, frozen=True):
    """A run template as it was at one time. Runs of one version give results of one case."""

    name: str
    parts: dict[str, Part]
    scripts: frozenset[str]  # digests of the bytes that its scripts outside the folder have had
    change: str = ""  # how it differs from the version that was used before it


class Parts:
    """Collects what a run template is made of."""

    def __init__(self, spec: Spec, adapter: Adapter) -> None:
        self.found: dict[str, Part] = {}
        self.scripts: frozenset[str] = frozenset()  # as in `Version`
        self.former: dict[str, str] = {}  # steer 0.1's fingerprint of the files outside the folder
        self._spec, self._adapter = spec, adapter

    def add_settings(self) -> None:
        """Adds the lines of study.yaml that make a run."""
        solver = self._spec.solver
        lines = {"command": solver.command, "mesh": solver.mesh, "derived": repr(solver.derived)}
        for key, line in lines.items():
            self.found[f"../solver.{key}"] = Part(f"solver.{key}", texts.of_shell_line(line or ""))

    def add_template(self, root: Path) -> None:
        """Adds the files in the template's folder."""
        for files in input_files.in_template(self._adapter, root):
            self._add(files, root, point={}, input_key="")

    def add_outside(self, launch: Launch, point: Point) -> None:
        """Adds the files that a launch reads from outside its folder.

        Which of them a run reads can depend on its point, so each is optional.
        """
        programs = commands.programs(launch)
        for files in input_files.find(self._spec, self._adapter, launch, programs):
            if files.paths[0].is_relative_to(launch.folder):
                continue
            outside = replace(files, key=f"../{files.key}: {files.name}", optional=True)
            added = self._add(outside, launch.folder, point, input_key=files.key)
            self.former |= added.former
            self.scripts |= {one.digest for one in added.inputs.values() if one.kind == "script"}

    def _add(self, files: InputFiles, folder: Path, point: Point, input_key: str) -> Fingerprinter:
        fingerprinter = Fingerprinter(self._adapter, folder, point, choices=())
        fingerprinter.add_files(files)
        for key, one in fingerprinter.inputs.items():
            self.found[key] = Part(one.name, digests.of_text(one.content), one.optional, input_key)
        return fingerprinter


def each_choice(spec: Spec) -> Iterator[Point]:
    """Points among which every choice of every parameter occurs."""
    parameters = spec.parameters
    values = {name: kind.choices or kind.range or () for name, kind in parameters.items()}
    counts = (len(kind.choices) for kind in parameters.values() if kind.choices)
    for place in range(max(counts, default=1)):
        yield {name: some[place % len(some)] for name, some in values.items()}


def named(
    study: Path, parts: Parts, records: Sequence[Record], first_name: Callable[[], str]
) -> Version:
    """The known version with these parts, or else a new one.

    `first_name` gives the name that steer 0.1 had for the template. The first version to ask for it
    gets it, and with it that release's runs, unless they show that a file has changed since.
    """
    written = inputs.written_keys(entry for record in records for entry in record.written)
    known = _known(study)
    for version in reversed(known):
        if not _changed(version.parts, parts.found, written):
            return Version(
                version.name, version.parts | parts.found, version.scripts | parts.scripts
            )
    name = first_name()
    changed: Sequence[str]
    if known:
        changed = _changed(known[-1].parts, parts.found, written)
        name_is_free = all(version.name != name for version in known)
    else:
        earlier = [record for record in records if _is_former_run_of(name, record)]
        changed = former.changed(earlier, parts.former, {})
        name_is_free = not changed
    if not name_is_free:
        name = digests.of_text(repr(sorted(parts.found.items())))
    return Version(name, parts.found, parts.scripts, cases.phrase(changed))


def keep(study: Path, version: Version) -> None:
    """Notes it as the version that was used last."""
    others = [one for one in _known(study) if one.name != version.name]
    with replacing(study / _FILE) as draft:
        draft.write_bytes(msgspec.json.encode([*others, version]))


def unedited(study: Path, version_names: Collection[str]) -> Callable[[Record], bool]:
    """A test that no script of these versions had been edited, mid-campaign, when a run read it."""
    known = [version for version in _known(study) if version.name in version_names]
    names = {part.name for version in known for part in version.parts.values() if part.input}
    scripts = {digest for version in known for digest in version.scripts}

    def test(record: Record) -> bool:
        if not record.campaign or not scripts:
            return True
        read = inputs.decoded(record.fingerprint).values()
        ours = (one for one in read if one.outside and one.kind == "script" and one.name in names)
        return all(one.digest in scripts for one in ours)

    return test


def _is_former_run_of(name: str, record: Record) -> bool:
    if not record.campaign or record.campaign.template_digest != name:
        return False
    return record.has_result and former.is_former(record)


def _known(study: Path) -> list[Version]:
    try:
        return msgspec.json.decode((study / _FILE).read_bytes(), type=list[Version])
    except (FileNotFoundError, msgspec.DecodeError):
        return []


def _changed(
    old: Mapping[str, Part], new: Mapping[str, Part], written: Collection[str]
) -> list[str]:
    """The names of the parts that differ. A file that runs write, such as a shared log, is none."""
    changed = []
    for key, part in {**old, **new}.items():
        in_both = key in old and key in new
        differs = old[key].digest != new[key].digest if in_both else not part.optional
        if differs and part.input not in written:
            changed.append(part.name)
    return changed
