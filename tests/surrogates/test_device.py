import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from surrogates.device import CPU, one_thread, pick


@pytest.fixture
def unusable_gpu(monkeypatch):
    """torch lists one more GPU than it can use, as it does one that it has no kernels for."""
    count = torch.cuda.device_count()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count + 1)

    def ones(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider ...")

    monkeypatch.setattr(torch, "ones", ones)


def test_auto_passes_over_a_gpu_that_torch_cannot_use_and_says_why(unusable_gpu, caplog):
    with caplog.at_level(logging.WARNING, "steer"):
        assert pick("auto") == CPU
    assert "cuda:0 is not used: torch fails on it (CUDA error: no kernel image" in caplog.text


def test_named_gpu_that_torch_cannot_use_is_refused(unusable_gpu):
    with pytest.raises(ValueError, match=r"cuda cannot be used: .*no kernel image is available\)"):
        pick("cuda")


def test_auto_takes_a_gpu_unless_other_programs_hold_most_of_it(gpu, monkeypatch):
    assert pick("auto").type == "cuda"
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (2**38, 2**40))
    assert pick("auto") == CPU and pick("cuda").type == "cuda"


def test_callers_own_number_of_threads_comes_back():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with one_thread():
        inside = torch.get_num_threads()
        with ThreadPoolExecutor(1) as pool:  # another caller, who comes later and stays longer
            other = one_thread()
            pool.submit(other.__enter__).result()
    other.__exit__(None, None, None)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert (inside, after) == (1, 2)
