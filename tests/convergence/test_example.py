import re
import shutil

import pytest

from steer.convergence.result import load
from tests.support import ROOT
from tests.test_examples import shell

DE_VAHL_DAVIS = 2.243


def test_openfoam_ladder_lands_on_the_published_nusselt_number(tmp_path, needs):
    needs("blockMesh", "buoyantBoussinesqSimpleFoam")
    unwanted = shutil.ignore_patterns("runs", "models", "convergence")
    study = shutil.copytree(ROOT / "examples/convergence", tmp_path / "cavity", ignore=unwanted)
    first, second = re.findall(r"```sh\n(.*?)```", (study / "README.md").read_text(), re.DOTALL)
    for commands, cells, widest in ((first, 40, 0.03), (second, 60, 0.02)):
        shell(study, commands)
        (result,) = load(study)
        found = result.quantities["Nu"]
        assert result.grids[0].steps == {"n": cells} and found.order == pytest.approx(2, abs=0.25)
        assert abs(found.limit - DE_VAHL_DAVIS) <= found.uncertainty < widest
    assert result.target_met and (study / "Nu.png").exists() and (study / "Nu.tex").exists()
