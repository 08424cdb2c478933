"""Where the networks run."""

import torch

CPU = torch.device("cpu")


def pick(name: str) -> torch.device:
    """`auto` is CUDA where there is one. Raises ValueError for a device that is not there."""
    if name == "cpu":
        return CPU
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return torch.device("cuda") if gpus else CPU
    names = ["auto", "cpu"]
    if gpus:
        names += ["cuda", *(f"cuda:{number}" for number in range(gpus))]
    if name not in names:
        raise ValueError(f"there is no device {name!r} here; choose from {', '.join(names)}")
    return torch.device(name)
