"""The callbacks service: results come in from workers, and webhooks go out to clients."""

from functools import partial

from serpherd.clock import after
from serpherd.outbound import Reply
from serpherd.rules import lifecycle
from serpherd_callbacks.schedule import judge
from tests.simulation.eventlog import commit, load, write_delivery
from tests.simulation.kernel import step
from tests.simulation.world import CLAIM_SECONDS, RETRY_SECONDS, WEBHOOK_DELAYS, Safeguard


class Callbacks:
    def __init__(self, world):
        self.world = world
        self.loops = {self.collect: 1} if world.has(Safeguard.COLLECTOR) else {}

    async def record(self, task_id, lease_id, status):
        """Returning is the worker's 2xx."""
        world = self.world
        task = await load(world, task_id)
        result = lifecycle.result_for(task, world.now, lease_id, status, f'"{lease_id}"', None)
        # Before the log, so that whoever learns that the task has ended finds the cache filled.
        if result.answer and (task.holds(lease_id) or not task.is_finished):
            await step()
            world.cache[task.request.identity] = result.answer
        receive = partial(lifecycle.receive, result=result, delay=RETRY_SECONDS)

        def carry(task, events):
            if events and result.answer and task.answer == result.answer:
                self.carry(task)

        await commit(world, task_id, receive, known=task, then=carry)
        return True

    async def hear(self, message):
        """The task ended in another service."""
        if message.owes_webhook:
            self.carry(await load(self.world, message.task_id))

    def carry(self, task):
        if task.deliver_at and task.delivery_turn == 0:
            self.world.kernel.spawn(self.deliver(task))

    async def collect(self):
        """Claims what is due: retries, and what a dead replica left."""
        world = self.world
        await step()
        now = world.now
        claimed = {each: row for each, row in world.deliveries.items() if row.due <= now}
        for task_id, row in claimed.items():
            world.deliveries[task_id] = row._replace(due=after(now, CLAIM_SECONDS))
        for task_id in claimed:
            task = await load(world, task_id)
            if task.deliver_at and task.deliver_at <= now:
                world.kernel.spawn(self.deliver(task))
            else:  # a crash left the document out of date
                await write_delivery(world, task)

    async def deliver(self, task):
        """Send, then record. A crash between the two sends it again: at least once."""
        world = self.world
        await step()
        status = 500 if world.kernel.mishap(0.2) else 200
        world.webhooks.append((task, status))
        outcome = judge(Reply(status, None, b""), task.tries, WEBHOOK_DELAYS, world.now)
        rule = partial(lifecycle.record_try, outcome=outcome, turn=task.delivery_turn)
        await commit(world, task.id, rule, known=task)
