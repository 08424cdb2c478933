"""Where the networks run."""

import torch

CPU = torch.device("cpu")


def pick(name: str) -> torch.device:
    """`auto` is CUDA where there is one. Raises ValueError for a device that is not there."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    names = ["auto", "cpu", *["cuda"] * bool(gpus), *(f"cuda:{n}" for n in range(gpus))]
    if name not in names:
        raise ValueError(f"there is no device {name!r} here; choose from {', '.join(names)}")
    return torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
