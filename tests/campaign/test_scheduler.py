import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from steer.campaign.resources import Equipment, Needs, shortfall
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
    return JobsOffered([CampaignJob(number, {}, 1, Needs(n)) for number, n in enumerate(cores)])


def numbers(launches):
    return [launch.job.number for launch in launches]


NEEDS = st.builds(Needs, st.integers(1, 4), st.none() | st.integers(0, 3), st.integers(0, 10))
EQUIPMENT = st.builds(Equipment, st.sampled_from([(), ("3",), ("0", "1", "2")]), st.integers(0, 10))


@given(
    st.lists(NEEDS, max_size=60), st.lists(EQUIPMENT, min_size=1, max_size=3), st.integers(0, 99)
)
def test_every_job_that_fits_runs_once_on_one_host_and_nothing_is_given_twice(needs, nodes, seed):
    hosts = [f"node{slot % len(nodes)}" for slot in range(4 * len(nodes))]
    equipment = dict(zip(hosts, nodes, strict=False))
    scheduler, order = Scheduler(hosts, CampaignLimits(), (), equipment), random.Random(seed)
    offered = [CampaignJob(number, {}, 1, each) for number, each in enumerate(needs)]
    fitting = [job for job in offered if not shortfall(job.needs, Counter(hosts), equipment)]
    launched = scheduler.step(JobsOffered(fitting))
    while scheduler.running:
        for host, its in equipment.items():
            here = [one for one in scheduler.running.values() if hosts[one.place.slots[0]] == host]
            slots = [slot for one in here for slot in one.place.slots]
            assert len(slots) == len(set(slots)) and {hosts[slot] for slot in slots} <= {host}
            assert Counter(gpu for one in here for gpu in one.place.gpus) <= Counter(its.gpus)
            assert sum(one.job.needs.memory for one in here) <= its.memory
        launched += scheduler.step(JobEnded(order.choice(list(scheduler.running)), 1.0, True))

    assert sorted(numbers(launched)) == [job.number for job in fitting]
    for one in launched:
        assert len(one.place.slots) == one.job.needs.cores
        assert len(one.place.gpus) == (one.job.needs.gpus or 0)
    for refused in set(needs) - {job.needs for job in fitting}:
        idle = Scheduler(hosts, CampaignLimits(), (), equipment)
        assert not idle.step(JobsOffered([CampaignJob(0, {}, 1, refused)]))


def test_points_are_chosen_for_the_free_gpus_and_not_for_the_idle_cores():
    one_gpu, equipment = Needs(gpus=1), {"host": Equipment(("0", "1"))}
    scheduler = Scheduler(["host"] * 64, CampaignLimits(), (), equipment, smallest=one_gpu)
    assert scheduler.wanted() == 3

    scheduler.step(JobsOffered([CampaignJob(number, {}, 1, one_gpu) for number in range(2)]))

    assert scheduler.wanted() == 1 and scheduler.wanted(ahead=False) == 0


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
