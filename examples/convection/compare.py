"""usage: compare.py EXPORT.h5 RUN WHOLE.h5 OUT.png

Shows a stopped run's last frame as it was forecast, beside the same run solved to its end.
"""

import sys

import h5py
import matplotlib.pyplot as plt

export, name, solved, out = sys.argv[1:]
with h5py.File(export) as study, h5py.File(solved) as whole:
    run = study[name]
    if not run["forecast"][-1]:
        sys.exit(f"{name} was not stopped, so it has no forecast; `steer status .` lists the runs")
    times, stop = run["time"][()], list(run["forecast"]).count(0) - 1
    figure, axes = plt.subplots(3, 4, figsize=(12, 8), layout="constrained")
    for column, quantity in zip(axes.T, "Tuvp", strict=True):
        truth = whole[quantity][-1]
        images = {
            f"at the stop, {times[stop]:.0f} s": run[quantity][stop],
            f"forecast, {times[-1]:.0f} s": run[quantity][-1],
            f"simulated, {whole['time'][-1]:.0f} s": truth,
        }
        high = truth[whole["mask"][()] == 0].max()  # the hot disc would hide the plume
        for axis, (title, image) in zip(column, images.items(), strict=True):
            shown = axis.imshow(image, origin="lower", vmin=truth.min(), vmax=high)
            axis.set(title=f"{quantity}: {title}", xticks=[], yticks=[])
        figure.colorbar(shown, ax=column, location="bottom")
figure.savefig(out, dpi=64)
