"""Where the networks run, and in which precision."""

from contextlib import AbstractContextManager, nullcontext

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


def half_precision(device: torch.device) -> AbstractContextManager[object]:
    """bfloat16 where the hardware has it. Emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        native = device.type == "cpu" and bool(has.get("avx512_bf16") or has.get("amx_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    """float32 again, inside `half_precision`."""
    known = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if known else nullcontext()
