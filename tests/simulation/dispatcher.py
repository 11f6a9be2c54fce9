"""The dispatcher: a slot is leased in MySQL, the log hears of it, and then the worker is called.

No transaction spans the two stores. The reaper mends whatever a crash leaves between them.
"""

from functools import partial

from msgspec.structs import replace

from serpherd.clock import after
from serpherd.rules import events as e
from serpherd.rules import lifecycle
from serpherd.rules.fleet import Fleet
from serpherd_dispatcher.placement import Held, Placement, place
from serpherd_dispatcher.turns import Turns
from tests.simulation.eventlog import commit, load
from tests.simulation.kernel import step
from tests.simulation.world import (
    GRACE_SECONDS,
    LEASE_SECONDS,
    RETRY_SECONDS,
    REVIEW_SECONDS,
    SERVERS,
    Safeguard,
    Slot,
)

EXPIRE = partial(lifecycle.expire, grace=GRACE_SECONDS, delay=RETRY_SECONDS)


class Dispatcher:
    def __init__(self, world):
        self.world = world
        self.loops = {self.round: 0.3, self.stage: 1, self.reap: 1}
        self.turns = Turns()
        self.ended = set()  # leases that are over in the log, and not yet in the ledger

    async def hear(self, message):
        if isinstance(message.event, e.ResultReceived):
            self.ended.add(message.event.lease_id)

    async def round(self):
        ended = set(self.ended)
        tasks = [task for head in await self.heads(ended) if (task := await self.screen(head))]
        if tasks or ended:
            grants = await self.exchange(ended, tasks)
            self.ended -= ended
            for grant in grants:
                await self.dispatch(*grant)

    def placement(self, ended):
        """The fleet as the ledger has it now, less the leases that have ended."""
        world = self.world
        busy = [slot.server_id for lease, slot in world.slots.items() if lease not in ended]
        servers = [replace(server, current_process=busy.count(server.id)) for server in SERVERS]
        return Placement(Fleet(servers, counters=world.counters), (), world.now)

    async def heads(self, ended):
        """The oldest tasks of the lanes whose turn it is. The free slots are only a guess yet."""
        await step()
        lanes = {}
        for task_id, row in self.world.pool.items():
            if row.stage == "ready":
                lanes.setdefault(row.lane, []).append(task_id)
        if not lanes:
            return []
        guess = self.placement(ended)
        for lane in filter(guess.is_hopeless, lanes):
            for task_id in lanes[lane]:
                await commit(self.world, task_id, lifecycle.give_up_unsupported)
        picks = self.turns.plan({lane: guess.room(lane) for lane in lanes}, guess.slots)
        return [lanes[lane].pop(0) for lane in picks if lanes[lane]]

    async def screen(self, task_id):
        """Gives the task if it still needs a worker. Otherwise it leaves its lane."""
        world = self.world
        task = await load(world, task_id)
        await step()
        twins = [
            (row.began_at, each)
            for each, row in world.pool.items()
            if row.identity == task.request.identity and row.began_at and row.stage != "settling"
        ]
        await step()
        rules = [lifecycle.time_out]
        if answer := world.cache.get(task.request.identity):
            rules.append(partial(lifecycle.look_up, answer=answer))
        if twins:
            began_at, leader = max(twins)
            rules.append(partial(lifecycle.join, leader=leader, began_at=began_at))
        if lifecycle.is_ready(task, world.now) and not any(r(task, world.now) for r in rules):
            return task
        await commit(world, task_id, *rules, known=task)
        return None

    async def exchange(self, ended, tasks):
        """One transaction: count the free slots, then end some leases and grant others."""
        world = self.world
        await step()
        while world.ledger_is_locked and world.has(Safeguard.LEDGER_LOCK):
            await step()
        world.ledger_is_locked = True
        try:
            await step()
            now, placement = world.now, self.placement(ended)
            held = [slot.held for lease, slot in world.slots.items() if lease not in ended]
            lease_ids = iter(lambda: world.kernel.rng.randbytes(4).hex(), None)
            grants, _ = place(placement, tasks, held, lease_ids, now)

            await step()
            world.slots = {lease: slot for lease, slot in world.slots.items() if lease not in ended}
            for lease, task, server in grants:
                row = Held(lease, task.id, task.seq, task.request.identity, now)
                world.slots[lease] = Slot(row, server.id, after(now, REVIEW_SECONDS))
            return grants
        finally:  # MySQL frees the lock of a connection that dies
            world.ledger_is_locked = False

    async def dispatch(self, lease_id, task, server):
        self.turns.served(task.lane)
        lease = e.TaskDispatched(lease_id, server.id, after(self.world.now, LEASE_SECONDS))
        rule = partial(lifecycle.dispatch, lease=lease, seq=task.seq)

        def send(task, _):
            if task.holds(lease_id):
                self.world.kernel.spawn(self.send(task, task.lease))

        task, _ = await commit(self.world, task.id, rule, known=task, then=send)
        if not task.holds(lease_id):  # a cancellation, say, got in first
            self.ended.add(lease_id)

    async def send(self, task, lease):
        await step()
        world = self.world
        too_late = world.now >= lease.deadline
        if refusal := "busy" if too_late else world.workers[lease.server_id].offer(task, lease):
            refused = e.DispatchRefused(lease.id, lease.server_id, refusal, "refused")
            rule = partial(lifecycle.refuse, refused=refused, delay=RETRY_SECONDS)
            await commit(world, task.id, rule)
            self.ended.add(lease.id)

    async def stage(self):
        """Committing puts a task whose back-off is over into its lane."""
        await step()
        for task_id in self.world.due("backoff", self.world.now):
            await commit(self.world, task_id, lifecycle.time_out)

    async def reap(self):
        """Ends the leases that no message will end: expired, orphaned, or answered unheard."""
        world = self.world
        await step()
        if world.has(Safeguard.LEASE_REVIEW):
            for slot in [slot for slot in world.slots.values() if slot.review_at <= world.now]:
                await self.review(slot)
        await step()
        for task_id in world.due("running", after(world.now, -GRACE_SECONDS)):
            _, events = await commit(world, task_id, EXPIRE)
            self.ended |= {each.lease_id for each in events if isinstance(each, e.LeaseExpired)}

    async def review(self, slot):
        world, held = self.world, slot.held
        abandon = partial(lifecycle.abandon, lease_id=held.id, seq=held.task_seq)
        rules = (abandon, EXPIRE) if world.has(Safeguard.FENCE) else (EXPIRE,)
        task, _ = await commit(world, held.task_id, *rules)
        if not task.holds(held.id):
            self.ended.add(held.id)
        await step()
        if held.id in world.slots:
            world.slots[held.id] = slot._replace(review_at=after(world.now, REVIEW_SECONDS))
