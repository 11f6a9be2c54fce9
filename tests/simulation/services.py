"""The three small services. They keep nothing in memory."""

from functools import partial

from serpherd import ids
from serpherd.rules import events as e
from serpherd.rules import lifecycle
from serpherd.rules.task import Task
from tests.simulation.eventlog import append, commit, load, pool_document
from tests.simulation.kernel import step
from tests.simulation.world import SWEEP_SECONDS, Safeguard


class Ingest:
    def __init__(self, world):
        self.world = world
        self.loops = {}

    async def submit(self, requests):
        """The entries and the pool documents go in one transaction; the news follows."""
        world = self.world
        await step()
        new = [Task(i, request, world.now) for i, request in requests.items() if i not in world.log]
        for task in new:
            append(world, e.Entry(task.id, 1, task.created_at, (task.request,)))
            world.pool[task.id] = pool_document(task, world.now)
        await step()
        for task in new:
            world.announce(task, task.request, task.created_at)
        return True

    async def cancel(self, task_id):
        return await commit(self.world, task_id, lifecycle.cancel)


class CacheGate:
    def __init__(self, world):
        self.world = world
        self.loops = {}

    async def hear(self, message):
        if isinstance(message.event, e.TaskCreated):
            await self.admit(Task(message.task_id, message.event, message.at))
        if isinstance(message.event, e.ScrapeJoined):
            await self.check_join(message.task_id, message.event.leader)
        if message.ends_scrape:
            await step()
            twins = [
                task_id
                for task_id, row in self.world.pool.items()
                if row.identity == message.identity and not row.began_at
            ]
            if twins:
                await self.share(await load(self.world, message.task_id), twins)

    async def admit(self, task):
        """It trusts the message to be the whole task. If it is old, the append finds out."""
        await step()
        look_up = partial(lifecycle.look_up, answer=self.world.cache.get(task.request.identity))
        await commit(self.world, task.id, look_up, known=task)

    async def check_join(self, follower, leader_id):
        """The leader may have ended, with a pool document that still invites followers."""
        if self.world.has(Safeguard.LEADER_MENDING):
            await commit(self.world, leader_id, lifecycle.unchanged)
        await self.share(await load(self.world, leader_id), [follower])

    async def share(self, leader, followers):
        for follower in followers:
            await commit(self.world, follower, partial(lifecycle.share, leader=leader))


class Scheduler:
    def __init__(self, world):
        self.world = world
        self.loops = {self.settle: 1}
        if world.has(Safeguard.SWEEP):
            self.loops[self.sweep] = SWEEP_SECONDS

    async def sweep(self):
        """Fails what has waited too long, and repeats the message that a task still waits for."""
        world = self.world
        for stage in ("ready", "backoff", "new", "sharing"):
            await step()
            for task_id in world.due(stage, world.now):
                task, _ = await commit(world, task_id, lifecycle.time_out)
                if task.phase == "new":
                    world.announce(task, task.request, task.created_at)
                elif task.phase == "sharing":
                    world.announce(task, e.ScrapeJoined(task.leader), world.now)

    async def settle(self):
        """A task is counted before it is settled, so the last of a batch finds it complete."""
        world = self.world
        await step()
        for task_id in world.due("settling", world.now):
            task, batch_id = await load(world, task_id), ids.batch_of(task_id)
            await step()
            if world.finished.issuperset(ids.task_ids(batch_id, task.request.batch_size)):
                await step()
                world.completed_batches.add(batch_id)
            await commit(world, task_id, lifecycle.settle, known=task)
