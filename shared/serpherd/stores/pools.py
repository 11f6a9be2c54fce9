"""The two pools: one document for each task that is unfinished or still owes something."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from bson import ObjectId
from pymongo import DeleteMany, UpdateMany

from serpherd import worker_urls
from serpherd.rules.lanes import Lane
from serpherd.rules.queries import Kind, fields_of, kind_of
from serpherd.rules.stages import Stage, place
from serpherd.rules.task import Task
from serpherd.settings import Settings
from serpherd.stores.mongo import Document, Mongo, Session, among, find, insert_new


class Progress(NamedTuple):
    """The fields that change. Tasks that move together share them, and so share one update."""

    seq: int
    stage: Stage
    due: datetime
    status: int
    searched: int
    lane: str
    began_at: datetime | None


class Pools:
    def __init__(self, mongo: Mongo, settings: Settings) -> None:
        self._pools = mongo.pools
        self._settings = settings
        self._patience = min(settings.sweep_seconds / 2, 10)

    def progress(self, task: Task, now: datetime) -> Progress | None:
        if not (where := place(task, now, self._patience)):
            return None
        status = int(where.stage == "running")
        return Progress(task.seq, *where, status, task.searched, str(task.lane), task.began_at)

    def documents(self, tasks: Iterable[Task], now: datetime) -> dict[Kind, list[Document]]:
        documents = defaultdict(list)
        for task in tasks:
            if progress := self.progress(task, now):
                request = task.request
                documents[kind_of(request.query)].append(
                    {
                        "_id": ObjectId(task.id),
                        **fields_of(request.query),
                        "webhook_url": worker_urls.result_url(self._settings, task),
                        "proxy_url": worker_urls.proxy_url(self._settings, task),
                        "owner": request.owner,
                        "identity": request.identity,
                        **({"tags": tags} if (tags := request.options.tags) else {}),
                        **progress._asdict(),
                    }
                )
        return documents

    async def add(self, tasks: Iterable[Task], now: datetime, session: Session) -> None:
        for kind, documents in self.documents(tasks, now).items():
            await self._pools[kind].insert_many(documents, ordered=False, session=session)

    async def restore(self, tasks: Iterable[Task], now: datetime) -> None:
        for kind, documents in self.documents(tasks, now).items():
            await insert_new(self._pools[kind], documents)

    async def move(self, tasks: Iterable[Task], now: datetime) -> None:
        """Bring documents up to date. One that a later event has reached is left alone."""
        groups: dict[Kind, dict[Progress | None, list[str]]] = {}
        for task in tasks:
            in_pool = groups.setdefault(kind_of(task.request.query), defaultdict(list))
            in_pool[self.progress(task, now)].append(task.id)
        for kind, moves in groups.items():
            writes = [
                UpdateMany({"_id": among(ids), "seq": {"$lte": to.seq}}, {"$set": to._asdict()})
                if to
                else DeleteMany({"_id": among(ids)})
                for to, ids in moves.items()
            ]
            await self._pools[kind].bulk_write(writes, ordered=False)

    async def postpone(self, task_id: str, until: datetime) -> None:
        for pool in self._pools.values():
            await pool.update_one({"_id": ObjectId(task_id)}, {"$max": {"due": until}})

    async def forget(self, task_ids: Sequence[str]) -> None:
        for pool in self._pools.values():
            await pool.delete_many({"_id": among(task_ids), "seq": {"$exists": True}})

    async def find(self, query: Document, **options: Any) -> list[Document]:
        """The matches in both pools; a `limit` holds for each."""
        found = await asyncio.gather(*(find(p, query, **options) for p in self._pools.values()))
        return [document for documents in found for document in documents]

    async def twins(self, of: Iterable[tuple[str, Lane]], query: Document) -> list[Document]:
        """The matches among the tasks that have any of these identities, each with its lane."""
        identities = defaultdict(list)
        for identity, lane in of:
            identities[lane.kind].append(identity)
        found = []
        for kind, some in identities.items():
            wanted = {"identity": {"$in": some}, **query}
            fields = ["identity", "began_at", "stage"]
            found += await find(self._pools[kind], wanted, projection=fields)
        return found

    async def ids(self, query: Document, **options: Any) -> list[str]:
        return [str(doc["_id"]) for doc in await self.find(query, projection=["_id"], **options)]

    async def due(self, stage: Stage, now: datetime, limit: int) -> list[str]:
        return await self.ids(
            {"stage": stage, "due": {"$lte": now}}, sort=[("due", 1)], limit=limit
        )

    async def count(self, query: Document) -> int:
        return sum([await pool.count_documents(query) for pool in self._pools.values()])

    async def size(self) -> int:
        """How many documents both pools hold, from the store's own counters."""
        counts = (pool.estimated_document_count() for pool in self._pools.values())
        return sum(await asyncio.gather(*counts))
