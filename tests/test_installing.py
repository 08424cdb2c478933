"""steer from a built wheel and from a git URL, outside the checkout."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support import ROOT


def run(*words, cwd=None):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def installed(folder, requirement):
    """An environment of its own, which borrows this one's libraries but not its steer."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    home = run(python, "-c", "import steer; print(steer.__file__)", cwd=folder)
    assert Path(home.strip()).is_relative_to(folder)
    return folder / "bin/steer"


def test_demo_runs_from_a_wheel_and_its_report_is_written_from_a_git_url(tmp_path, needs):
    needs("git")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    (work := tmp_path / "work").mkdir()
    (work / "adapters.py").write_text("raise SystemExit('a file of the user was imported')")

    out = run(installed(tmp_path / "wheel", wheel), "demo", "--json", cwd=work)

    result = json.loads(out.splitlines()[-1])
    assert result["saved"] > 0 and not (work / "steer-demo/models").exists()
    assert abs(result["final"]["total"]["value"] - result["true"]) < result["tolerance"]
    from_git = installed(tmp_path / "git", f"git+{ROOT.as_uri()}")
    run(from_git, "report", "steer-demo", "--out", "again.html", cwd=work)
    for path in (Path(result["report"]), work / "again.html"):
        page = path.read_text()
        assert page.startswith("<!DOCTYPE html>") and "stopped at" in page
        assert "Runs can be stopped, by the prior" in page
