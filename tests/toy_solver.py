"""A body that warms towards `power` at `rate`, as a program that writes out.csv row by row.

How it behaves is set in the environment, which is no part of a case:
TOY_PACE     seconds for each row after the first fifth; the file GO in its folder ends the wait
TOY_SAVE     seconds that it takes to write `state` when asked to stop
TOY_FAULT    fail, nan, short (ends early) or jump (leaves the family); and at the stop, deaf,
             hasty (adds wrong rows up to 8), abort, killed or bulky (its state fills the disk)
TOY_LAST     a row at which it waits for the file END, and then ends
TOY_OUT      where to write; - for standard output
"""

import math
import os
import signal
import sys
import time
from pathlib import Path

END, ROWS = 10.0, 100


def temperature(power, rate, t):
    return 300 + power * (1 - math.exp(-rate * t))


def main(power, rate):
    pace, fault = float(os.environ.get("TOY_PACE", 0)), os.environ.get("TOY_FAULT")
    heard = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, lambda number, _: heard.append(signal.Signals(number).name))
    name = os.environ.get("TOY_OUT", "out.csv")
    out = sys.stdout if name == "-" else Path(name).open("w", buffering=1)  # noqa: SIM115
    print("time,T", file=out)
    start = int(Path("state").read_text().split()[0]) if Path("state").exists() else 0
    for row in range(start, ROWS + 1):
        t = END * row / ROWS
        value = temperature(power, rate, t) + 50 * (fault == "jump" and row > 60)
        value -= 20 * (fault == "hasty" and bool(heard))
        print(f"{t},{math.nan if fault == 'nan' and row > 50 else value}", file=out)
        if str(row) == os.environ.get("TOY_LAST"):
            while not (Path("END").exists() or Path("STOP").exists()):
                time.sleep(0.02)
            return 0
        if row == 80 and fault == "hasty" and heard:
            return 0
        if row == 50 and fault in ("fail", "short"):
            return 3 if fault == "fail" else 0
        if (heard or Path("STOP").exists()) and fault not in ("deaf", "hasty"):
            if fault in ("abort", "killed"):
                signal.raise_signal(signal.SIGABRT if fault == "abort" else signal.SIGKILL)
            if fault == "bulky":
                Path("dump").write_bytes(bytes(1 << 26))
            time.sleep(float(os.environ.get("TOY_SAVE", 0)))
            Path("state").write_text(" ".join([str(row), *heard]))
            return 130 if "SIGINT" in heard else 0
        if row >= ROWS // 5 and not (Path("GO").exists() or (heard and fault == "hasty")):
            time.sleep(pace)
    return 0


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:3])))
