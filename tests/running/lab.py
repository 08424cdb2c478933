"""A study's launches, placed in their cases as `steer run` does, with no solver being run."""

import shlex

from adapters import Launch, find_adapter
from adapters.registry import launch_in
from steer.running.case import fingerprinting
from steer.study import cases
from tests.support import made_run, spec_of

PARAMETERS = {"q": [0, 99], "r": [0, 99], "model": {"choices": ["laminar", "kOmega"]}}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if content[:2] in ("#!", b"\x7fE"):
            (folder / name).chmod(0o755)


class Lab:
    def __init__(self, folder, **solver):
        self.folder, self.records = folder, []
        self.spec = spec_of(PARAMETERS, 1, {"T": {}}, solver=solver)

    def run(
        self, line, q, files=None, writes=None, fresh=False, same_case=False, more=None, **point
    ):
        """`files` are put in the folder before the launch, and `writes` by the run itself."""
        number = len(self.records)
        folder = self.folder / (f"copy-{'x' * number}" if fresh else "work")
        folder.mkdir(exist_ok=True)
        put(folder, files or {})
        point = {"q": q, **point}
        launch = Launch(folder, tuple(shlex.split(line.format(n=number, **point))))
        inputs = fingerprinting.Inputs(self.spec, find_adapter(None, launch), launch, point)
        found = inputs.fingerprint | (more or {})
        placed = cases.place(self.records, found, point)
        put(folder, writes or {})
        self.add(
            point,
            case=1 if same_case else placed.case,
            same_as=placed.case if same_case and placed.case != 1 else placed.same_as,
            same_case=same_case,
            fingerprint=found,
            written=inputs.written(),
        )
        return placed

    def watch(self, line, q, files):
        """A run that is under way in a folder of its own. Without a line, no process is seen."""
        folder = self.folder / f"watched-{'x' * len(self.records)}"
        put(folder, files)
        launch = Launch(folder, tuple(shlex.split(line.format(q=q))))
        adapter, launch = (find_adapter(None, launch), launch) if line else launch_in(None, folder)
        found = fingerprinting.Inputs(self.spec, adapter, launch, {"q": q}).of_watched_run(
            bool(line)
        )
        placed = cases.place(self.records, found, {"q": q})
        self.add({"q": q}, case=placed.case, same_as=placed.same_as, fingerprint=found)
        return placed

    def add(self, point, **fields):
        run = made_run(len(self.records), point, [0, 1], {"T": [0, 1]}, **fields)
        self.records.append(run.record)

    def add_imports(self):
        for q in range(9):
            self.add({"q": q}, role="imported")

    @property
    def cases(self):
        return [record.case for record in self.records if record.fingerprint]
