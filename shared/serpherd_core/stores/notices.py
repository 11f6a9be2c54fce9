"""Webhooks that are not a task's own: `batch.completed`, and the trackers' alerts."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Self

import msgspec
from bson import ObjectId
from msgspec import Struct

from serpherd_core.domain.tasks.events import WebhookDelivered, WebhookFailed
from serpherd_core.domain.tasks.views import webhook_body
from serpherd_core.stores import mongo as m
from serpherd_core.stores.deliveries import receiver_of

INDEXES = {"notices": [m.index("deliver_at", "created_at")]}
PENDING: m.Document = {"deliver_at": {"$ne": None}}


class Notice(Struct, frozen=True):
    id: str
    owner: int
    url: str
    body: str
    created_at: datetime
    deliver_at: datetime | None
    tries: tuple[WebhookDelivered | WebhookFailed, ...] = ()

    @classmethod
    def new(cls, cause: str, owner: int, url: str, kind: str, data: object, now: datetime) -> Self:
        """The same `cause` and `kind` give the same id, so a notice is made only once."""
        notice_id = blake2b(f"{kind}/{cause}".encode(), digest_size=12).hexdigest()
        return cls(notice_id, owner, url, webhook_body(kind, now, data).decode(), now, now)


def _delivery(notice: Notice) -> m.Document:
    receiver = receiver_of(notice.owner, notice.url)
    return {"_id": ObjectId(notice.id), "receiver": receiver, "due": notice.deliver_at}


class NoticeStore:
    def __init__(self, mongo: m.Mongo) -> None:
        self._notices, self._deliveries = mongo.database.notices, mongo.database.deliveries

    async def add(self, notices: Sequence[Notice], session: m.Session) -> None:
        """Store, in the caller's transaction, the notices that do not exist yet."""
        if not notices:
            return
        wanted = {"_id": m.among(notice.id for notice in notices)}
        known = set(await m.find_ids(self._notices, wanted, session=session))
        if new := list({n.id: n for n in notices if n.id not in known}.values()):
            await self._notices.insert_many(map(m.encode, new), session=session)
            await self._deliveries.insert_many(map(_delivery, new), session=session)

    async def load(self, notice_ids: Sequence[str]) -> list[Notice]:
        found = await m.find(self._notices, {"_id": m.among(notice_ids)})
        return [m.decode(document, Notice) for document in found]

    async def record_try(self, notice: Notice, outcome: WebhookDelivered | WebhookFailed) -> None:
        retry_at = outcome.retry_at if isinstance(outcome, WebhookFailed) else None
        tried = msgspec.structs.replace(notice, deliver_at=retry_at, tries=(*notice.tries, outcome))
        this = {"_id": ObjectId(notice.id)}
        await self._notices.replace_one(this | PENDING, m.encode(tried))
        if retry_at:
            await self._deliveries.update_one(this, {"$set": {"due": retry_at}})
        else:
            await self._deliveries.delete_one(this)

    async def pending(self) -> list[Notice]:
        return [m.decode(document, Notice) for document in await m.find(self._notices, PENDING)]

    async def restore_deliveries(self) -> None:
        await m.insert_new(self._deliveries, [_delivery(each) for each in await self.pending()])

    async def purge(self, cutoff: datetime) -> None:
        await self._notices.delete_many({"deliver_at": None, "created_at": {"$lt": cutoff}})
