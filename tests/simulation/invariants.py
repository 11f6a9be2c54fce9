"""What must hold after every step, and what must hold in the end."""

from collections import Counter
from enum import Enum

from serpherd import ids
from serpherd.rules import events as e
from serpherd.rules.lifecycle import MAX_ATTEMPTS
from tests.simulation.world import SERVERS

MOST_JOINS = 5  # of one leader by one task; a stalled replica can cause a few


class Broken(Enum):
    TWO_OUTCOMES = "a finished task's outcome changed"
    TOO_MANY_ATTEMPTS = "a task was tried more than ten times"
    RESULT_DROPPED = "an answer got its 2xx, and its task ran on"
    FORGOTTEN = "a task owes something, and no rescuer could find it"
    OVERRUN = "a server has more leases than its limit"
    NO_SLOT = "a worker is busy with a lease that the ledger does not count"
    SPINNING = "a task keeps joining a scrape that is over"
    STUCK = "a task never ended, or never left its pool"
    SLOT_LEAKED = "a slot never came back"
    WEBHOOK_LOST = "a webhook was neither delivered nor given up"


class ViolationError(AssertionError):
    def __init__(self, kind, subject):
        super().__init__(f"{kind.value}: {subject}")
        self.kind = kind


def require(holds, kind, subject):
    if not holds:
        raise ViolationError(kind, subject)


def outcome(task):
    return task.state, task.finished_at, task.answer, task.failure


class Invariants:
    def __init__(self, world):
        self.world = world
        self.seen = {}  # each task, as it was at the last step

    def check_step(self):
        world = self.world
        for task_id, task in world.tasks.items():
            if task is not (before := self.seen.get(task_id)):
                self.check_change(before or task, task)
                self.seen[task_id] = task
            if task_id not in world.pool:
                is_queued = not task.deliver_at or task_id in world.deliveries
                is_done = task_id in world.finished and not task.owes_settling
                require(is_done and is_queued, Broken.FORGOTTEN, task_id)
        for task_id in world.stored_answers:
            require(world.tasks[task_id].finished_at, Broken.RESULT_DROPPED, task_id)

        leased = [slot.server_id for slot in world.slots.values()]
        for server in SERVERS:
            require(leased.count(server.id) <= server.limit_process, Broken.OVERRUN, server.ip)
            for lease_id, deadline in world.workers[server.id].working.items():
                require(lease_id in world.slots or deadline <= world.now, Broken.NO_SLOT, lease_id)

    def check_change(self, before, task):
        unchanged = not before.is_finished or outcome(before) == outcome(task)
        require(unchanged, Broken.TWO_OUTCOMES, task.id)
        require(task.searched <= MAX_ATTEMPTS, Broken.TOO_MANY_ATTEMPTS, task.id)
        if task.phase == "sharing":
            joins = Counter(x for entry in self.world.log[task.id] for x in entry.events)
            require(joins[e.ScrapeJoined(task.leader)] <= MOST_JOINS, Broken.SPINNING, task.id)

    def check_end(self):
        world = self.world
        require(not world.slots, Broken.SLOT_LEAKED, list(world.slots))
        require(not world.pool, Broken.STUCK, list(world.pool))
        require(not world.deliveries, Broken.WEBHOOK_LOST, list(world.deliveries))
        for sent, _ in world.webhooks:
            require(outcome(sent) == outcome(world.tasks[sent.id]), Broken.TWO_OUTCOMES, sent.id)

        delivered = {sent.id for sent, status in world.webhooks if status == 200}
        for task_id, task in world.tasks.items():
            options, last = task.request.options, self.last_try(task_id)
            if options.webhook_url and task.state != "cancelled":
                given_up = isinstance(last, e.WebhookFailed) and not last.retry_at
                require(task_id in delivered or given_up, Broken.WEBHOOK_LOST, task_id)
            if options.batch_webhook_url:
                batch_id = ids.batch_of(task_id)
                require(batch_id in world.completed_batches, Broken.WEBHOOK_LOST, batch_id)

    def last_try(self, task_id):
        events = [event for entry in self.world.log[task_id] for event in entry.events]
        tries = [x for x in events if isinstance(x, e.WebhookDelivered | e.WebhookFailed)]
        return tries[-1] if tries else None
