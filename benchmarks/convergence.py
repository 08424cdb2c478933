"""Every figure in docs/convergence.md, and its plot.

usage: python benchmarks/convergence.py [ladders] [diffusion] [learned] [paper]
"""

import sys
from importlib import import_module

if __name__ == "__main__":
    for part in sys.argv[1:] or ("ladders", "diffusion", "learned", "paper"):
        import_module(f"convergence_{part}").main()
