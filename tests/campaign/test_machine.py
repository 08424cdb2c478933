"""The GPUs and the memory of one machine, shared among a campaign's runs."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from steer import SteerError, Study
from steer.campaign import machine
from steer.forecasting import retraining
from steer.study.store import Store
from tests.campaign.support import GATED, overlapping, runs_after, seen_by, sweep, waiting
from tests.support import eventually


@pytest.mark.parametrize(
    ("listed", "gpus"),
    [("2, 0", ("2", "0")), ("GPU-1a,GPU-1a", ("GPU-1a",)), ("1,-1,2", ("1",)), ("NoDevFiles", ())],
)
def test_gpus_are_those_that_cuda_would_see(monkeypatch, listed, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)

    assert machine.equipment().gpus == gpus


def test_without_a_list_the_gpus_are_those_of_nvidia_smi(monkeypatch, tmp_path):
    listing = "GPU 0: A100 (UUID: GPU-1a)\n  MIG 1g.5gb Device 0: (UUID: MIG-2)\nGPU 1: A100"
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    assert machine.equipment().gpus == ("0", "1")


def test_memory_limit_may_be_on_any_group_above_the_process(tmp_path):
    limits = {"job/memory.max": 5, "job/task/memory.max": "max", "memory/memory.limit_in_bytes": 7}
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"{limit}\n")

    assert list(machine._memory_limits("3:cpu:/\n2:memory:/a\n0::/job/task\n", tmp_path)) == [7, 5]


def test_runs_that_do_not_fit_the_memory_together_take_turns(shell_study):
    over_half = machine.equipment().memory // 2 + 1
    solver = "memory: '{{ a + " + str(over_half) + " }}M'"
    study = shell_study("echo {{ memory }} > memory; ROWS", solver, points="a\n0\n1\n2\n")

    runs_after(*sweep(study, "--cores", 3))

    runs = Store(study).records()
    assert sorted(int(seen_by(study, run, "memory")) - over_half for run in runs) == [0, 1, 2]
    assert not overlapping(runs)


@pytest.mark.parametrize(("solver", "seen"), [("gpus: 1", ""), ("gpus: 0", "5")])
def test_trainer_sees_no_gpu_if_the_runs_have_them(shell_study, monkeypatch, solver, seen):
    study = shell_study(solver=solver, points="a\n1\n")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5")
    inherited = set()
    monkeypatch.setattr(
        retraining, "start_if_due", lambda *_: inherited.add(os.environ["CUDA_VISIBLE_DEVICES"])
    )

    runs_after(*sweep(study))
    Study.open(study).run({"a": 2})

    assert inherited == {seen} and os.environ["CUDA_VISIBLE_DEVICES"] == "5"


def test_threads_of_study_run_wait_for_a_free_gpu(shell_study, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    study = shell_study("echo $CUDA_VISIBLE_DEVICES > gpus; " + GATED, "gpus: 1")

    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(Study.open(study).run, [{"a": 3}] * 3)
        try:
            eventually(lambda: len(waiting(study)) == 2)
            assert sorted(seen_by(study, run, "gpus") for run in waiting(study)) == ["4", "6"]
            assert len(list(study.glob("runs/run-*"))) == 2
        finally:
            (study / "go").touch()
        assert [run.status for run in runs] == ["completed"] * 3


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ("gpus: 2", "needs 2 GPUs"),
        ("memory: 900 TB", "needs 921600G of memory"),
        ("memory: 8", "write one like 8G"),
        ("memory: '{{ a }}'", "solver.memory.*write one like 8G"),
        ("gpus: 0.5", "0.5 is no number of GPUs"),
        ("gpus: yes", "solver.gpus.*'yes' is undefined"),
    ],
)
def test_run_that_can_never_fit_is_refused(shell_study, monkeypatch, solver, message):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")

    with pytest.raises(SteerError, match=message):
        Study.open(shell_study(solver=solver)).run({"a": 1})
