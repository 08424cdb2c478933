"""Where the networks run, and in which precision."""

import logging
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from types import SimpleNamespace

import torch
from threadpoolctl import ThreadpoolController

CPU = torch.device("cpu")
_MOST_IN_USE = 0.5  # of a GPU's memory

# Those that are within `one_thread`, and the numbers of threads from before the first came.
_CALLERS = SimpleNamespace(lock=threading.Lock(), count=0, of_torch=0, of_numpy=None)

log = logging.getLogger("steer")


def pick(name: str) -> torch.device:
    """`auto` is the first GPU that works and is mostly free, or else the CPU.

    Raises ValueError for a device that is named, and is not there or does not work.
    """
    if name == "cpu":
        return CPU
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [torch.device("cuda", number) for number in range(count)]
    if name == "auto":
        for gpu in gpus:
            objection = _fault(gpu) or _in_use(gpu)
            if not objection:
                return gpu
            log.warning("the GPU %s is not used: %s", gpu, objection)
        return CPU
    named = {"cuda": gpus[0]} | {str(gpu): gpu for gpu in gpus} if gpus else {}
    if name not in named:
        names = ", ".join(["auto", "cpu", *named])
        raise ValueError(f"there is no device {name!r} here; choose from {names}")
    if fault := _fault(named[name]):
        raise ValueError(f"{name} cannot be used: {fault}")
    return named[name]


def _fault(gpu: torch.device) -> str:
    """torch lists a GPU also if it was built without kernels for it, or another process owns it."""
    try:
        image = torch.ones(1, 1, 4, 4, device=gpu)
        (torch.nn.functional.conv2d(image, image) @ image[..., :1, :]).sum().item()
    except RuntimeError as error:
        return f"torch fails on it ({str(error).splitlines()[0]})"
    return ""


def _in_use(gpu: torch.device) -> str:
    """A solver that has most of its memory may need the rest."""
    free, total = torch.cuda.mem_get_info(gpu)
    others = 1 - (free + torch.cuda.memory_reserved(gpu)) / total
    return f"other programs hold {others:.0%} of its memory" if others > _MOST_IN_USE else ""


@contextmanager
def one_thread() -> Iterator[None]:
    """For torch and numpy alike. The cores are the solvers'.

    Beside those, more threads gain nothing: each spins until the last has been given a core.
    """
    with _CALLERS.lock:
        if not _CALLERS.count:
            _CALLERS.of_torch = torch.get_num_threads()
            _CALLERS.of_numpy = _thread_pools().limit(limits=1, user_api="blas")
        _CALLERS.count += 1
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _CALLERS.lock:
            _CALLERS.count -= 1
            torch.set_num_threads(_CALLERS.of_torch)  # it acts on this thread, and on later ones
            if not _CALLERS.count:
                _CALLERS.of_numpy.restore_original_limits()


@cache
def _thread_pools() -> ThreadpoolController:
    """Looking for them takes milliseconds."""
    return ThreadpoolController()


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
