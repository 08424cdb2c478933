import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("steer", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("steer")

os.environ.pop("PYTHONUNBUFFERED", None)  # it would hide buffering faults
os.environ.setdefault("WM_PROJECT_DIR", "/usr/share/openfoam")
os.environ.update(
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_rmaps_base_oversubscribe="1",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)


def _lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    """The folder of real solver files and finished runs."""
    folder = os.environ.get("STEER_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        _lacking("the test data folder named by STEER_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def needs():
    """Call with the programs that the test runs."""

    def check(*programs):
        for program in programs:
            if not shutil.which(program):
                _lacking(program)

    return check
