"""Every test and benchmark that needs a GPU. Run: python benchmarks/gpu.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from world_runs import solve_all

ROOT = Path(__file__).parents[1]
TESTS = "tests/surrogates", "tests/forecasting"
RUNS = 100  # of the world model's study: the fewest that get the size `gpu`


def started(*words: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, *map(str, words)], cwd=ROOT)


def main() -> None:
    import torch  # not in the processes that solve

    began = time.monotonic()
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU here")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        tests = started("-m", "pytest", "-q", "-n", 4, "-m", "gpu", *TESTS)
        solve_all(Path(folder), RUNS)
        codes = [
            tests.wait(),
            started("benchmarks/serving.py", 3000, "cuda", 15).wait(),
            started("benchmarks/world.py", folder, "--runs", RUNS).wait(),
        ]
    print(f"All that took {time.monotonic() - began:.0f} s.")
    sys.exit(any(codes))


if __name__ == "__main__":
    main()
