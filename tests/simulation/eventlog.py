"""The one way to change a task: load, decide, append, project, announce.

Only the append is atomic. A crash after it leaves the projections stale and the news untold, and
every rescuer in the services exists to mend that.
"""

from functools import partial

from serpherd.clock import after
from serpherd.rules.events import ResultReceived
from serpherd.rules.lifecycle import decide
from serpherd.rules.stages import has_left, place
from serpherd.rules.task import fold
from tests.simulation.kernel import step
from tests.simulation.world import CLAIM_SECONDS, SWEEP_SECONDS, Delivery, Pooled, Safeguard


async def load(world, task_id):
    await step()
    return world.tasks[task_id]


async def commit(world, task_id, *rules, known=None, then=None):
    """Gives the task afterwards, and its new events. With no events, it still projects."""
    while True:
        before = known or await load(world, task_id)
        now = world.now
        task, entry = decide(before, rules, now)
        if not entry:
            break
        await step()
        if append(world, entry):
            break
        known = None  # another writer got in first, so decide again

    events = entry.events if entry else ()
    results = [event for event in events if isinstance(event, ResultReceived)]
    await announce(world, task, results, now)
    if events and has_left(before):
        await write_delivery(world, task)
    else:
        await project(world, task, now, then and partial(then, task, events))
    await announce(world, task, [event for event in events if event not in results], now)
    return task, events


async def announce(world, task, events, now):
    if events:
        await step()
    for event in events:
        world.announce(task, event, now)


def append(world, entry):
    entries = world.log.setdefault(entry.task, [])
    if world.has(Safeguard.SEQUENCE_CHECK) and any(each.seq == entry.seq for each in entries):
        return False
    entries.append(entry)
    world.tasks |= fold(sorted(entries, key=lambda each: each.seq))
    return True


async def project(world, task, now, then):
    if not world.has(Safeguard.OUTBOX_ORDER):
        await move(world, task, now)
    if task.is_finished:
        await step()
        world.finished.add(task.id)
        await write_delivery(world, task)
    if then:
        then()
    await move(world, task, now)


def pool_document(task, now):
    where = place(task, now, patience=SWEEP_SECONDS / 2)
    return where and Pooled(task.seq, *where, task.lane, task.request.identity, task.began_at)


async def move(world, task, now):
    """A document that a later event has reached is left alone, and none is ever made anew."""
    await step()
    if not (document := pool_document(task, now)):
        world.pool.pop(task.id, None)
    elif task.id in world.pool and world.pool[task.id].seq <= task.seq:
        world.pool[task.id] = document


async def write_delivery(world, task):
    """The first try is born claimed, for the replica that hears that the task has ended."""
    if not task.request.options.webhook_url:
        return
    await step()
    turn, stored = task.delivery_turn, world.deliveries.get(task.id)
    if not task.deliver_at:
        if stored and stored.turn <= turn:
            del world.deliveries[task.id]
    elif not stored or stored.turn < turn:
        due = task.deliver_at if turn else after(task.deliver_at, CLAIM_SECONDS)
        world.deliveries[task.id] = Delivery(turn, due)
