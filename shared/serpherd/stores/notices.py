"""Webhooks that are not a task's own: `batch.completed`, and the trackers' alerts."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Self

import msgspec
from bson import ObjectId
from msgspec import Struct

from serpherd.rules.events import WebhookDelivered, WebhookFailed
from serpherd.rules.views import webhook_body
from serpherd.stores.deliveries import receiver_of
from serpherd.stores.mongo import Document, Mongo, Session, among, find, insert_new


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


def _document(notice: Notice) -> Document:
    fields: Document = msgspec.to_builtins(notice, builtin_types=(datetime,))
    return {"_id": ObjectId(fields.pop("id")), **fields}


def _notice(document: Document) -> Notice:
    return msgspec.convert({**document, "id": str(document["_id"])}, Notice)


def _delivery(notice: Notice) -> Document:
    receiver = receiver_of(notice.owner, notice.url)
    return {"_id": ObjectId(notice.id), "receiver": receiver, "due": notice.deliver_at}


class Notices:
    def __init__(self, mongo: Mongo) -> None:
        self._mongo = mongo

    async def add(self, notices: Sequence[Notice], session: Session) -> None:
        """Store, in the caller's transaction, the notices that do not exist yet."""
        if not notices:
            return
        wanted = {"_id": among(notice.id for notice in notices)}
        known = {str(d["_id"]) for d in await find(self._mongo.notices, wanted, session=session)}
        if new := list({n.id: n for n in notices if n.id not in known}.values()):
            await self._mongo.notices.insert_many(map(_document, new), session=session)
            await self._mongo.deliveries.insert_many(map(_delivery, new), session=session)

    async def load(self, notice_ids: Sequence[str]) -> list[Notice]:
        return [_notice(d) for d in await find(self._mongo.notices, {"_id": among(notice_ids)})]

    async def record_try(self, notice: Notice, outcome: WebhookDelivered | WebhookFailed) -> None:
        retry_at = outcome.retry_at if isinstance(outcome, WebhookFailed) else None
        tried = msgspec.structs.replace(notice, deliver_at=retry_at, tries=(*notice.tries, outcome))
        this = {"_id": ObjectId(notice.id)}
        pending = {**this, "deliver_at": {"$ne": None}}
        await self._mongo.notices.replace_one(pending, _document(tried))
        if retry_at:
            await self._mongo.deliveries.update_one(this, {"$set": {"due": retry_at}})
        else:
            await self._mongo.deliveries.delete_one(this)

    async def pending(self) -> list[Notice]:
        documents = await find(self._mongo.notices, {"deliver_at": {"$ne": None}})
        return [_notice(document) for document in documents]

    async def restore_deliveries(self) -> None:
        await insert_new(self._mongo.deliveries, [_delivery(n) for n in await self.pending()])
