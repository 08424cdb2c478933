import pytest

from tests.support import stored

STUDY = """\
parameters: {{a: [0, 10]{more}}}
time: {{end: 4}}
quantities: {{y: {{}}}}
training: {{automatic: false}}
solver:
  watch: out.csv
  command: |-
    {command}
{solver}
"""
ROWS = "echo time,y > out.csv; for t in 0 1 2 3 4; do echo $t,{{ a }} >> out.csv; done"


@pytest.fixture
def shell_study(tmp_path):
    """A study whose solver is a shell line, in which ROWS writes a whole run."""

    def make(command="ROWS", solver="", more="", points=None):
        indented = "\n".join(f"  {line}" for line in solver.splitlines())
        text = STUDY.format(command=command.replace("ROWS", ROWS), solver=indented, more=more)
        if points:
            (tmp_path / "points.csv").write_text(points)
        return stored(tmp_path / "study", text, [])

    return make
