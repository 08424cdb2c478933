"""steer keeps its own arithmetic to one thread, and leaves the solver's threads alone."""

import os
import subprocess
import sys

import pytest

PROGRAM = """\
import os, psutil
from steer.running.threads import load_numpy_with_one_thread
load_numpy_with_one_thread()
import numpy
print(psutil.Process().num_threads(), os.environ.get("OPENBLAS_NUM_THREADS"))
"""


@pytest.mark.parametrize("stated", [None, "2"])
def test_numpy_starts_no_threads_and_the_environment_is_as_it_was(stated):
    environment = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    environment |= {"OPENBLAS_NUM_THREADS": stated} if stated else {}

    said = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)

    assert said.split() == ["1", str(stated)]
