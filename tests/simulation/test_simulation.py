from collections import Counter
from typing import get_args

import pytest

from serpherd.rules import events as e
from tests.simulation.eventlog import append
from tests.simulation.invariants import Broken, ViolationError
from tests.simulation.kernel import sleep
from tests.simulation.outside import submit
from tests.simulation.run import build, play
from tests.simulation.world import Safeguard

SEEDS = range(150)
LEFT_OUT = {e.ProxyIssued, e.ProxyDenied, e.RedeliveryRequested}


def violation_in(world):
    try:
        play(world)
    except ViolationError as violation:
        return violation.kind
    return None


def events_in(world):
    return [event for log in world.log.values() for entry in log for event in entry.events]


def test_every_invariant_holds_and_everything_ends_whatever_the_storm_does():
    events, crashes = [], 0
    for seed in SEEDS:
        world = build(seed)
        assert violation_in(world) is None, f"see `python -m tests.simulation.run {seed}`"
        events += events_in(world)
        crashes += world.kernel.crashes

    # The storms were real, and reached every part of the lifecycle.
    assert crashes > 5 * len(SEEDS)
    assert set(map(type, events)) == set(get_args(e.Event)) - LEFT_OUT
    failures = {event.code for event in events if isinstance(event, e.TaskFailed)}
    assert failures == {"attempts_exhausted", "queue_timeout", "unsupported"}


def test_a_seed_gives_the_same_run_every_time():
    assert play(build(1)).log == play(build(1)).log != play(build(2)).log


def test_without_faults_identical_tasks_cost_one_scrape():
    for seed in range(20):
        tasks = play(build(seed, storm_seconds=0)).tasks.values()
        completed = [task for task in tasks if task.answer]
        scrapes = Counter()
        for task in completed:
            scrapes[task.request.identity] += task.searched
        assert set(scrapes.values()) == {1}, f"seed {seed}"


@pytest.mark.parametrize(
    ("safeguard", "expected"),
    [
        (Safeguard.SEQUENCE_CHECK, Broken.TWO_OUTCOMES),
        (Safeguard.LEDGER_LOCK, Broken.OVERRUN),
        (Safeguard.SWEEP, Broken.STUCK),
        (Safeguard.LEASE_REVIEW, Broken.SLOT_LEAKED),
        (Safeguard.FENCE, Broken.NO_SLOT),
        (Safeguard.OUTBOX_ORDER, Broken.FORGOTTEN),
        (Safeguard.COLLECTOR, Broken.WEBHOOK_LOST),
    ],
)
def test_taking_out_a_safeguard_breaks_an_invariant(safeguard, expected):
    assert expected in (violation_in(build(seed, without=[safeguard])) for seed in range(500))


@pytest.mark.parametrize(
    ("without", "expected"), [([], None), ([Safeguard.LEADER_MENDING], Broken.SPINNING)]
)
def test_a_twin_does_not_keep_joining_a_leader_whose_cancellation_was_cut_short(without, expected):
    """Too rare to leave to a storm, so it is staged."""
    world = build(1, without, storm_seconds=0, clients=0)

    async def scene():
        (leader,) = await submit(world, 0, ["blocked"], e.Options())
        while not any(worker.working for worker in world.workers.values()):
            await sleep(0.01)
        cancellation = e.Entry(leader, world.tasks[leader].seq + 1, world.now, (e.TaskCancelled(),))
        assert append(world, cancellation)  # and ingest dies before it projects
        await submit(world, 1, ["blocked"], e.Options())

    world.kernel.spawn_outside(scene())
    assert violation_in(world) == expected
