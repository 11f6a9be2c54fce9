"""The event log: the truth about tasks. Every service changes a task through `commit`."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
import structlog
from bson import ObjectId
from prometheus_client import Counter

from serpherd import clock, ids
from serpherd.rules.events import Entry, Event, Options, ResultReceived, TaskCreated, TaskFailed
from serpherd.rules.lifecycle import Rule, decide
from serpherd.rules.queries import Query, identity
from serpherd.rules.stages import has_left
from serpherd.rules.task import Task, fold
from serpherd.settings import Settings
from serpherd.stores import finished
from serpherd.stores.bus import Bus
from serpherd.stores.deliveries import Deliveries
from serpherd.stores.mongo import Document, Mongo, Session, among, find, insert_new
from serpherd.stores.pools import Pools

log = structlog.get_logger()
APPENDED = Counter("serpherd_events", "Events appended to the log.", ["type"])
IN_ORDER = [("task", 1), ("seq", 1)]


class Change(NamedTuple):
    """A task after a commit, and the events that the commit gave it."""

    task: Task
    events: Sequence[Event]


Sequel = Callable[[Iterable[Change]], None]


def document_of(entry: Entry) -> Document:
    document: Document = msgspec.to_builtins(entry, builtin_types=(datetime,))
    document["task"] = ObjectId(entry.task)
    return document


def entry_of(document: Document) -> Entry:
    document["task"] = str(document["task"])
    return msgspec.convert(document, Entry)


class EventLog:
    def __init__(self, mongo: Mongo, bus: Bus, settings: Settings) -> None:
        self._mongo = mongo
        self._bus = bus
        self._settings = settings
        self.pools = Pools(mongo, settings)
        self.deliveries = Deliveries(mongo, settings)

    def draft(
        self, owner: int, queries: Iterable[Query], options: Options, now: datetime
    ) -> list[Task]:
        """One batch of new tasks, not stored yet. Duplicates are dropped."""
        distinct: dict[str, Query] = {}
        for query in queries:
            distinct.setdefault(identity(query), query)
        size, expires_at = len(distinct), clock.after(now, self._settings.queue_seconds)
        task_ids = ids.task_ids(ids.new_batch_id(now), size)
        return [
            Task(task_id, TaskCreated(owner, query, key, options, size, expires_at), now)
            for task_id, (key, query) in zip(task_ids, distinct.items(), strict=True)
        ]

    async def create(
        self, tasks: Sequence[Task], first: Callable[[Session], Awaitable[object]] | None = None
    ) -> None:
        """Store drafted tasks, all or none, in one transaction with whatever `first` writes."""

        async def write(session: Session) -> None:
            if first:
                await first(session)
            await self.insert(tasks, session)

        await self._mongo.transaction(write)
        self.created(tasks)

    async def insert(self, tasks: Sequence[Task], session: Session) -> None:
        """The part of `create` inside the transaction. Call `created` once that has committed."""
        if tasks:
            entries = [document_of(Entry(t.id, 1, t.created_at, (t.request,))) for t in tasks]
            await self._mongo.events.insert_many(entries, ordered=False, session=session)
            await self.pools.add(tasks, clock.now(), session)

    def created(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._announce(task, task.request, task.created_at)

    async def entries(self, tasks: Document) -> list[Entry]:
        """The entries of the tasks whose ids meet a condition."""
        found = await find(
            self._mongo.events, {"task": tasks}, sort=IN_ORDER, projection={"_id": 0}
        )
        return [entry_of(document) for document in found]

    async def load(self, task_ids: Iterable[str]) -> dict[str, Task]:
        tasks = among(task_ids)
        return fold(await self.entries(tasks)) if tasks["$in"] else {}

    async def commit(
        self,
        commands: Iterable[tuple[str, Rule]],
        known: Mapping[str, Task] | None = None,
        then: Sequel | None = None,
    ) -> dict[str, Change]:
        """Decide, append, project and publish. A task that does not exist is left out.

        `known` spares a read for tasks that the caller has loaded. If another writer got in first,
        the unique sequence number refuses the entry, and the rules run again on the newer state.
        `then` is given the changes once they are durable, without waiting for the pools.
        """
        undecided: dict[str, list[Rule]] = defaultdict(list)
        for task_id, rule in commands:
            undecided[task_id].append(rule)
        changes: dict[str, Change] = {}
        known = known or {}
        while undecided:
            tasks = {task_id: known[task_id] for task_id in undecided if task_id in known}
            tasks |= await self.load(undecided.keys() - tasks.keys())
            if purged := list(undecided.keys() - tasks.keys()):
                await self.pools.forget(purged)
            won = await self._append(tasks, undecided, then)
            changes |= won
            undecided = {task_id: undecided[task_id] for task_id in tasks if task_id not in won}
            known = {}
        return changes

    async def apply(self, rule: Rule, task_ids: Iterable[str]) -> dict[str, Change]:
        return await self.commit((task_id, rule) for task_id in task_ids)

    async def _append(
        self, tasks: Mapping[str, Task], rules: Mapping[str, list[Rule]], then: Sequel | None
    ) -> dict[str, Change]:
        now = clock.now()
        changes, entries = {}, []
        for task_id, before in tasks.items():
            task, entry = decide(before, rules[task_id], now)
            changes[task_id] = Change(task, entry.events if entry else ())
            if entry:
                entries.append(entry)
        for position in await insert_new(self._mongo.events, [document_of(e) for e in entries]):
            del changes[entries[position].task]
        # Once a task has left its pool, new events only concern its webhook. A commit without
        # events may be someone finishing another's interrupted one, so it rewrites every row.
        moved: list[Task] = []
        tried: list[Task] = []
        for task, events in changes.values():
            (tried if events and has_left(tasks[task.id]) else moved).append(task)
        # A result frees a slot, which needs no projection. Other news sends its reader to one.
        news = [(task, event) for task, events in changes.values() for event in events]
        for task, event in news:
            if isinstance(event, ResultReceived):
                self._announce(task, event, now)
        try:
            await self._record_ends(moved)
            if then:
                then(changes.values())
            await self.pools.move(moved, now)
            await self.deliveries.write(tried)
        finally:
            for task, event in news:
                if not isinstance(event, ResultReceived):
                    self._announce(task, event, now)
        return changes

    async def _record_ends(self, tasks: Sequence[Task]) -> None:
        """The pool is the outbox: a document may leave only once this is on record."""
        if ended := [task for task in tasks if task.is_finished]:
            await asyncio.gather(finished.add(self._mongo, ended), self.deliveries.write(ended))

    def _announce(self, task: Task, event: Event, at: datetime) -> None:
        APPENDED.labels(type(event).__name__).inc()
        if isinstance(event, TaskFailed):
            log.info("task failed", task_id=task.id, code=event.code)
        else:
            log.debug("event", task_id=task.id, type=type(event).__name__)
        self._bus.announce(task, event, at)
