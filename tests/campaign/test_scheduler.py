import random

from hypothesis import given
from hypothesis import strategies as st

from steer.campaign.scheduler import (
    CampaignJob,
    CampaignLimits,
    Drain,
    JobAdvanced,
    JobEnded,
    JobsOffered,
    Scheduler,
)


def jobs(*cores):
    return JobsOffered([CampaignJob(number, {}, 1, count) for number, count in enumerate(cores)])


def numbers(launches):
    return [launch.job.number for launch in launches]


@given(st.lists(st.integers(1, 4), max_size=60), st.integers(1, 3), st.integers(0, 99))
def test_every_job_runs_once_on_one_host_and_no_core_is_given_out_twice(cores, nodes, seed):
    hosts = [f"node{slot % nodes}" for slot in range(4 * nodes)]
    scheduler, order = Scheduler(hosts, CampaignLimits()), random.Random(seed)
    launched = scheduler.step(jobs(*cores))
    while scheduler.running:
        held = [slot for launch in scheduler.running.values() for slot in launch.slots]
        assert len(held) == len(set(held))
        launched += scheduler.step(JobEnded(order.choice(list(scheduler.running)), 1.0, True))

    assert sorted(numbers(launched)) == list(range(len(cores)))
    for launch in launched:
        assert len(launch.slots) == launch.job.cores
        assert len({hosts[slot] for slot in launch.slots}) == 1


def test_small_runs_fill_a_gap_but_cannot_starve_a_large_one():
    scheduler = Scheduler(["host"] * 2, CampaignLimits())
    launched = numbers(scheduler.step(jobs(1, 2, *[1] * 20)))
    assert launched == [0, 2]

    while 1 not in launched:
        launched += numbers(scheduler.step(JobEnded(min(scheduler.running), 1.0, True)))

    assert len(launched) <= 5


def test_budget_counts_the_runs_in_flight():
    scheduler = Scheduler(["host"] * 4, CampaignLimits(core_seconds=100))
    launched = scheduler.step(jobs(*[1] * 50))
    while scheduler.running:
        launched += scheduler.step(JobEnded(min(scheduler.running), 10.0, True))

    assert len(launched) == 10 and scheduler.finished


def test_first_failures_halt_unless_a_slower_run_gets_further():
    scheduler = Scheduler(["host"] * 2, CampaignLimits())
    scheduler.step(jobs(*[1] * 20))
    for number in range(1, 6):
        launched = scheduler.step(JobEnded(number, 1.0, False, share=0.1))

    assert not launched and not scheduler.step(JobAdvanced(0.1))
    assert numbers(scheduler.step(JobAdvanced(0.5))) == [6]


def test_drain_launches_no_more():
    scheduler = Scheduler(["host"], CampaignLimits())
    scheduler.step(jobs(1, 1))
    scheduler.step(Drain())

    assert not scheduler.step(JobEnded(0, 1.0, True)) and scheduler.finished
