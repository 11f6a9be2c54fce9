"""Pending webhooks. One document says who is called and when; the log or a notice says with what.

Whoever is sending a delivery holds a claim on it: its `due` lies a little in the future. If the
sender dies, the claim lapses and another takes over.
"""

import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from urllib.parse import urlsplit

from bson import ObjectId
from pymongo import DeleteMany, UpdateOne
from pymongo.errors import BulkWriteError

from serpherd.clock import after
from serpherd.rules.task import Task
from serpherd.settings import Settings
from serpherd.stores.mongo import (
    REPAIRABLE,
    Mongo,
    aggregate,
    among,
    duplicates_in,
    find,
    insert_new,
)

# How long a claimed delivery may queue in memory before its try must begin.
START_SECONDS = 5


@lru_cache(maxsize=1024)
def receiver_of(owner: int, url: str) -> str:
    """Deliveries queue by owner and host, so that a slow receiver holds up only itself."""
    return f"{owner}/{urlsplit(url).netloc.rpartition('@')[2].lower()}"


class Deliveries:
    def __init__(self, mongo: Mongo, settings: Settings) -> None:
        self._durable = mongo.deliveries
        self._quick = mongo.deliveries.with_options(write_concern=REPAIRABLE)
        self.claim_seconds = START_SECONDS + settings.webhook_timeout_seconds + 2

    async def write(self, tasks: Iterable[Task]) -> None:
        """Bring finished tasks' documents up to date. One at a later turn is left alone."""
        first, again = [], []
        done: dict[int, list[str]] = {}
        for task in tasks:
            if not (url := task.request.options.webhook_url):
                continue
            turn = task.delivery_turn
            if not task.deliver_at:
                done.setdefault(turn, []).append(task.id)
                continue
            this = {"_id": ObjectId(task.id)}
            fields = {"receiver": receiver_of(task.request.owner, url), "turn": turn}
            if turn == 0:  # born claimed, for the replica that hears that the task has ended
                first.append({**this, **fields, "due": after(task.deliver_at, self.claim_seconds)})
            else:
                update = {"$set": {**fields, "due": task.deliver_at}}
                again.append(UpdateOne({**this, "turn": {"$lt": turn}}, update, upsert=True))
        await insert_new(self._durable, first)
        if done:
            ends = [DeleteMany({"_id": among(i), "turn": {"$lte": t}}) for t, i in done.items()]
            await self._quick.bulk_write(ends, ordered=False)
        if again:
            try:
                await self._durable.bulk_write(again, ordered=False)
            except BulkWriteError as error:
                duplicates_in(error)  # those are up to date already

    async def forget(self, delivery_ids: Sequence[str]) -> None:
        await self._quick.delete_many({"_id": among(delivery_ids)})

    async def receivers_due(self, by: datetime) -> dict[str, datetime]:
        """Each receiver's earliest due time. This reads one index entry for each receiver."""
        groups = await aggregate(
            self._quick,
            {"$sort": {"receiver": 1, "due": 1}},
            {"$group": {"_id": "$receiver", "due": {"$first": "$due"}}},
            {"$match": {"due": {"$lte": by}}},
        )
        return {group["_id"]: group["due"] for group in groups}

    async def claim(self, receiver: str, now: datetime, limit: int) -> list[str]:
        due = {"receiver": receiver, "due": {"$lte": now}}
        found = await find(self._quick, due, projection=["_id"], sort=[("due", 1)], limit=limit)
        wanted = {"_id": {"$in": [document["_id"] for document in found]}}
        claim = {"claim": secrets.token_hex(8), "due": after(now, self.claim_seconds)}
        result = await self._quick.update_many({**wanted, "due": {"$lte": now}}, {"$set": claim})
        if result.modified_count < len(found):  # another replica took some
            found = await find(self._quick, {**wanted, **claim}, projection=["_id"])
        return [str(document["_id"]) for document in found]

    async def release(self, delivery_ids: Sequence[str], claimed_at: datetime) -> None:
        """Hand back deliveries claimed by that time. Those claimed anew since are not ours."""
        ours = {"_id": among(delivery_ids), "due": {"$lte": after(claimed_at, self.claim_seconds)}}
        await self._quick.update_many(ours, {"$min": {"due": claimed_at}})
