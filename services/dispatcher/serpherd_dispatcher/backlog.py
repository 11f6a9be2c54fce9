"""The lanes that hold work, and the tasks at their heads. The backlog itself stays in the pools."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bson import ObjectId

from serpherd.rules.lanes import Lane
from serpherd.stores.mongo import Document, Mongo, find

READY = {"stage": "ready"}


class Head(NamedTuple):
    task_id: str
    identity: str
    lane: Lane


class Backlog:
    def __init__(self, mongo: Mongo) -> None:
        self._mongo = mongo
        self.lanes: set[Lane] = set()
        self._passed_over: list[ObjectId] = []

    async def refresh(self) -> None:
        """Find the lanes that no message told of. This reads one index entry for each lane."""
        for pool in self._mongo.pools.values():
            self.lanes.update(map(Lane.parse, await pool.distinct("lane", READY)))
        self._passed_over.clear()

    def pass_over(self, task_ids: Iterable[str]) -> None:
        """Look behind these tasks until the next refresh."""
        self._passed_over += map(ObjectId, task_ids)

    async def heads(self, picks: Sequence[Lane]) -> list[Head]:
        """The oldest task for each pick, in the picks' order, as far as the lanes reach."""
        wanted = Counter(picks)
        found = await asyncio.gather(*(self._oldest(lane, n) for lane, n in wanted.items()))
        queues = dict(zip(wanted, map(iter, found), strict=True))
        return [head for lane in picks if (head := next(queues[lane], None))]

    async def _oldest(self, lane: Lane, count: int) -> list[Head]:
        self.lanes.discard(lane)  # before reading, so that news of a task during the read is kept
        pool = self._mongo.pools[lane.kind]
        query: Document = {**READY, "lane": str(lane)}
        if self._passed_over:
            query["_id"] = {"$nin": self._passed_over}
        found = await find(pool, query, projection=["identity"], sort=[("_id", 1)], limit=count + 1)
        if len(found) > count:
            self.lanes.add(lane)
        return [Head(str(each["_id"]), each["identity"], lane) for each in found[:count]]
