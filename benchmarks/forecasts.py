"""Every figure on forecasts in docs/benchmarks.md, and its plots.

usage: python benchmarks/forecasts.py [savings] [training_time] [paper]

`savings` reads the families and the reference rules from the folder STEER_TEST_DATA.
"""

import sys
from importlib import import_module

if __name__ == "__main__":
    for part in sys.argv[1:] or ("savings", "training_time", "paper"):
        import_module(part).main()
