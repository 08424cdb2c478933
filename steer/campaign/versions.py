"""The versions of a campaign's recipe that a study has seen, and what each was made of."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from adapters import Adapter, Launch
from adapters.openfoam.inputs import function_files
from steer.running.case import commands, digests, input_files, texts
from steer.running.case.fingerprinting import Fingerprints
from steer.running.case.input_files import Files
from steer.series import Point
from steer.study import cases, former_facts, inputs
from steer.study.atomic import replacing
from steer.study.inputs import COMMAND
from steer.study.record import Record
from steer.study.spec import Spec

_FILE = ".recipes"


class Part(msgspec.Struct, frozen=True):
    """One file or setting of a recipe."""

    name: str
    digest: str
    optional: bool = False  # it is compared only between versions that both have it
    input: str = ""  # its key among a run's inputs, if it lies outside the template


class Version(msgspec.Struct, frozen=True):
    """A recipe as it was at one time. Runs of one version give results of one case."""

    name: str
    parts: dict[str, Part]
    scripts: frozenset[str]  # digests of the bytes that its scripts outside the template have had
    change: str = ""  # how it differs from the version that was used before it


class Parts:
    """Collects what a recipe is made of."""

    def __init__(self, spec: Spec, adapter: Adapter) -> None:
        self.found: dict[str, Part] = {}
        self.scripts: frozenset[str] = frozenset()
        self.former: dict[str, str] = {}  # facts of the files outside the template
        self._spec, self._adapter = spec, adapter

    def add_settings(self) -> None:
        solver = self._spec.solver
        lines = {"command": solver.command, "mesh": solver.mesh, "derived": repr(solver.derived)}
        for key, line in lines.items():
            text = texts.without_launchers(texts.uncommented(line or "", Path(), is_script=True))
            digest = digests.of_text(" ".join(text.split()))
            self.found[f"../solver.{key}"] = Part(f"solver.{key}", digest)

    def add_template(self, root: Path) -> None:
        usual = set(self._adapter.inputs(Launch(root, ())))
        observing = function_files(root) - usual
        for path in input_files.files_under(root):
            name = str(path.relative_to(root))
            if path not in observing:
                is_shell = commands.is_shell_script(path)
                kind = "script" if is_shell else input_files.listed_kind(path)
                is_usual = path in usual or (kind != "script" and self._adapter.name != "openfoam")
                self._add(Files(name, name, (path,), kind, False, is_usual, is_shell), root)

    def add_outside(self, launch: Launch, point: Point) -> None:
        """Which of these files a run reads can depend on its point, so each is optional."""
        steps = commands.steps(launch)
        for files in input_files.find(self._spec, self._adapter, launch, steps):
            if not files.paths[0].is_relative_to(launch.folder):
                outside = replace(files, key=f"../{files.key}: {files.name}", optional=True)
                self.former |= self._add(outside, launch.folder, files.key, point)

    def _add(
        self, files: Files, folder: Path, key: str = "", point: Point | None = None
    ) -> dict[str, str]:
        prints = Fingerprints(self._adapter, folder, point or {}, choices=())
        prints.add(files)
        for name, one in prints.inputs.items():
            digest = digests.of_text(f"{one.words} {one.values}")
            self.found[name] = Part(one.name, digest, one.optional, key)
            self.scripts |= {one.digest} if key and one.kind == "script" else set()
        return prints.former


def each_choice(spec: Spec) -> Iterator[Point]:
    """Points among which every choice of every parameter occurs."""
    values = {name: kind.choices or kind.range or () for name, kind in spec.parameters.items()}
    longest = max((len(kind.choices or "1") for kind in spec.parameters.values()), default=1)
    for place in range(longest):
        yield {name: some[place % len(some)] for name, some in values.items()}


def named(
    study: Path, parts: Parts, records: Sequence[Record], first_name: Callable[[], str]
) -> Version:
    """The known version with these parts, or else a new one.

    `first_name` gives the name that steer 0.1 had for the recipe. The first version to ask for it
    gets it, and with it that release's runs, unless they show that a file has changed since.
    """
    written = {inputs.written_key(entry) for record in records for entry in record.written}
    known = _known(study)
    for version in reversed(known):
        if not _changed(version.parts, parts.found, written):
            return Version(
                version.name, version.parts | parts.found, version.scripts | parts.scripts
            )
    changed = _changed(known[-1].parts, parts.found, written) if known else []
    name = first_name()
    earlier = [r for r in records if r.campaign and r.campaign.recipe == name and r.fruitful]
    former = [record for record in earlier if COMMAND not in record.fingerprint]
    changed = changed or list(former_facts.changed(former, parts.former, {}))
    if any(version.name == name for version in known) or (changed and not known):
        name = digests.of_text(repr(sorted(parts.found.items())))
    return Version(name, parts.found, parts.scripts, cases.phrase(changed))


def keep(study: Path, version: Version) -> None:
    """Note it as the version that was used last."""
    others = [one for one in _known(study) if one.name != version.name]
    with replacing(study / _FILE) as draft:
        draft.write_bytes(msgspec.json.encode([*others, version]))


def unedited(study: Path, recipes: Collection[str]) -> Callable[[Record], bool]:
    """A test that no script of these recipes had been edited, mid-campaign, when a run read it."""
    known = [version for version in _known(study) if version.name in recipes]
    names = {part.name for version in known for part in version.parts.values() if part.input}
    scripts = {digest for version in known for digest in version.scripts}

    def test(record: Record) -> bool:
        read = inputs.decoded(record.fingerprint).values() if record.campaign and scripts else ()
        ours = (one for one in read if one.outside and one.kind == "script" and one.name in names)
        return all(one.digest in scripts for one in ours)

    return test


def _known(study: Path) -> list[Version]:
    try:
        return msgspec.json.decode((study / _FILE).read_bytes(), type=list[Version])
    except (FileNotFoundError, msgspec.DecodeError):
        return []


def _changed(old: dict[str, Part], new: dict[str, Part], written: Collection[str]) -> list[str]:
    """A file outside the template that runs write, such as a shared log, is no part."""
    return [
        part.name
        for key, part in (old | new).items()
        if part.input not in written
        and (old[key].digest != new[key].digest if key in old and key in new else not part.optional)
    ]
