"""What outlives a process: the four stores, and the broker's way with messages."""

from datetime import datetime
from enum import Enum
from typing import NamedTuple

from serpherd.rules.events import Announcement
from serpherd.rules.fleet import Counters, Server
from serpherd.rules.lanes import Lane
from serpherd.rules.stages import Stage
from serpherd.stores.routing import SUBSCRIPTIONS
from serpherd_dispatcher.placement import Held

LEASE_SECONDS, GRACE_SECONDS, REVIEW_SECONDS = 5, 1, 2
SWEEP_SECONDS, RETRY_SECONDS = 2, 0.05
CLAIM_SECONDS, WEBHOOK_DELAYS = 4, (1, 2)

SERVERS = (
    Server(1, "one", "", is_priority=True, limit_process=2, current_process=0),
    Server(2, "two", "", is_priority=False, limit_process=1, current_process=0),
)


class Safeguard(Enum):
    SEQUENCE_CHECK = "the log refuses a second entry with the same task and sequence number"
    LEDGER_LOCK = "dispatchers take turns at the ledger"
    SWEEP = "the scheduler announces again a task that nobody has moved"
    LEASE_REVIEW = "the reaper compares each lease in the ledger with the log"
    FENCE = "the log hears that a lease is abandoned before its slot is freed"
    OUTBOX_ORDER = "a task leaves its pool only once its webhook is queued"
    COLLECTOR = "any callbacks replica takes over a webhook whose claim has lapsed"
    LEADER_MENDING = "an ended leader leaves its pool before its followers are let go"


class Pooled(NamedTuple):
    """A task's document in its pool. It may lag behind the log."""

    seq: int
    stage: Stage
    due: datetime
    lane: Lane
    identity: str
    began_at: datetime | None


class Delivery(NamedTuple):
    turn: int
    due: datetime


class Slot(NamedTuple):
    held: Held
    server_id: int
    review_at: datetime


class World:
    def __init__(self, kernel, without):
        self.kernel = kernel
        self._without = without

        # MongoDB, by task id. The log is the truth about tasks; `tasks` is its fold.
        self.log, self.tasks = {}, {}
        self.pool, self.deliveries, self.finished = {}, {}, set()
        self.completed_batches = set()

        # MySQL, by lease id: the truth about slots.
        self.slots = {}
        self.counters = Counters()
        self.ledger_is_locked = False

        # Redis, by identity.
        self.cache = {}

        # What those outside have seen.
        self.workers = {}
        self.stored_answers = set()  # tasks whose worker got a 2xx for an answer
        self.webhooks = []

    @property
    def now(self):
        return self.kernel.now

    def has(self, safeguard):
        return safeguard not in self._without

    def due(self, stage, now):
        return [each for each, row in self.pool.items() if row.stage == stage and row.due <= now]

    def announce(self, task, event, at):
        """RabbitMQ at its worst: a message comes never, once or twice, and early or late."""
        kernel = self.kernel
        ends_scrape, owes_webhook = task.is_finished and bool(task.began_at), bool(task.deliver_at)
        about = task.request.identity, str(task.lane), ends_scrape, owes_webhook
        message = Announcement(task.id, task.seq, at, *about, event)
        for name in (name for name, heard in SUBSCRIPTIONS.items() if isinstance(event, heard)):
            for _ in range(0 if kernel.mishap(0.1) else 1 + kernel.mishap(0.2)):
                delay = kernel.rng.uniform(0, 10 if kernel.mishap(0.1) else 0.05)
                kernel.spawn_outside(kernel.call(name, lambda s: s.hear(message)), delay)
