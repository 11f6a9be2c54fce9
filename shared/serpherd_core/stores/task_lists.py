"""Lists of tasks: the unfinished ones from the pools, and the rest from `finished_tasks`."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from bson import ObjectId

from serpherd_core.domain.tasks.kinds import BACKLINK, KINDS
from serpherd_core.domain.tasks.task import FINAL, State
from serpherd_core.stores import mongo as m
from serpherd_core.stores.pools import BY_STAGE

STAGES = {"queued": ["new", "ready", "backoff", "sharing"], "running": ["running"]}


class TaskFilter(NamedTuple):
    owner: int
    state: State | None = None
    kind: str | None = None
    batch_id: str | None = None
    tag: str | None = None

    @property
    def kinds(self) -> list[str]:
        """A client that was written before backlinks meets their tasks only if it asks."""
        if self.kind in KINDS:
            return [self.kind]
        return [name for name in KINDS if name != BACKLINK.name or self.kind or self.batch_id]


class TaskLists:
    def __init__(self, mongo: m.Mongo) -> None:
        self._pools, self._database = mongo.pools, mongo.database

    async def ids(
        self, wanted: TaskFilter, after: str | None, limit: int, oldest_first: bool = False
    ) -> list[str]:
        span = m.in_batch(wanted.batch_id) if wanted.batch_id else {}
        if after:
            span["$gt" if oldest_first else "$lt"] = ObjectId(after)
        query = m.given(owner=wanted.owner, _id=span or None, tags=wanted.tag)
        options = {"sort": [("_id", 1 if oldest_first else -1)], "limit": limit}
        found = []
        for kind, pool in self._pools.items():  # the pools first, since tasks move from there
            if wanted.state not in FINAL and kind in wanted.kinds:
                stage = {"stage": {"$in": STAGES[wanted.state]}} if wanted.state else {}
                few = m.given(hint=BY_STAGE if wanted.state == "running" else None)
                found += await m.find_ids(pool, query | stage, **options | few)
        if wanted.state not in STAGES:
            # Naming every kind lets the index on owner, kind and id give the order.
            query |= m.given(state=wanted.state, kind={"$in": wanted.kinds})
            found += await m.find_ids(self._database.finished_tasks, query, **options)
        return sorted(set(found), reverse=not oldest_first)[:limit]

    async def all_projected_ids(self) -> AsyncIterator[list[str]]:
        """Every id in the pools, `finished_tasks` and `deliveries`, a page at a time."""
        for each in (
            *self._pools.values(),
            self._database.finished_tasks,
            self._database.deliveries,
        ):
            cursor = each.find({}, ["_id"])
            while page := await cursor.to_list(1000):
                yield [str(row["_id"]) for row in page]
