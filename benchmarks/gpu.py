"""Every test and benchmark that needs a GPU. Run: python benchmarks/gpu.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU here")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for words in (
            ["-m", "pytest", "-q", "-n", "6", "-m", "gpu", "tests/surrogates", "tests/forecasting"],
            ["benchmarks/serving.py", "3000", "cuda", "20"],
            ["benchmarks/world.py", folder, "--runs", "100"],
        ):
            began = time.monotonic()
            failed |= bool(subprocess.run([sys.executable, *words], cwd=ROOT).returncode)
            print(f"That took {time.monotonic() - began:.0f} s.\n", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
