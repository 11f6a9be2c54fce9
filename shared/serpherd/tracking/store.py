"""Trackers and their checks in MongoDB."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

import msgspec
from bson import ObjectId
from msgspec import Struct

from serpherd.stores.mongo import Collection, Document, Mongo, Session, among, find
from serpherd.text import canonical
from serpherd.tracking.checks import Check
from serpherd.tracking.trackers import Tracker, identity_of

CHECKS_IN_A_PAGE = 200
LOCK = {"$inc": {"locks": 1}}  # any write holds a document until its transaction ends
NEWEST_FIRST = [("tracker", -1), ("checked_at", -1), ("_id", -1)]


def collections(mongo: Mongo) -> tuple[Collection, Collection]:
    return mongo.keywords, mongo.anchors


def encode(value: Struct) -> Document:
    document: Document = msgspec.to_builtins(value, builtin_types=(datetime,))
    if "id" in document:
        document["_id"] = ObjectId(document.pop("id"))
    return document


def decode(document: Document, kind: Any) -> Any:
    return msgspec.convert({**document, "id": str(document["_id"])}, kind)


def document_of(tracker: Tracker) -> Document:
    """With the two fields that exist only to be searched."""
    words = "\n".join(searchable(each) for each in tracker.words)
    return encode(tracker) | {"identity": identity_of(tracker), "words": words}


def searchable(text: str) -> str:
    return canonical(text).lower()


async def find_trackers(collection: Collection, query: Document, **options: Any) -> list[Tracker]:
    return [decode(document, Tracker) for document in await find(collection, query, **options)]


async def find_checks(mongo: Mongo, query: Document, **options: Any) -> list[Check]:
    return [decode(document, Check) for document in await find(mongo.checks, query, **options)]


async def page(
    collection: Collection, query: Document, after: str | None, limit: int
) -> list[Tracker]:
    """Oldest first."""
    rest = {"_id": {"$gt": ObjectId(after)}} if after else {}
    return await find_trackers(collection, query | rest, sort=[("_id", 1)], limit=limit)


async def pages(collection: Collection, query: Document, size: int) -> AsyncIterator[list[Tracker]]:
    after = None
    while trackers := await page(collection, query, after, size):
        after = trackers[-1].id
        yield trackers


async def checks_of(
    mongo: Mongo, tracker_ids: Sequence[str], only: Document, session: Session | None = None
) -> AsyncIterator[list[Check]]:
    """Tracker by tracker, newest first, a page at a time."""
    if not tracker_ids:
        return
    query = {"tracker": {"$in": list(tracker_ids)}, **only}
    found = mongo.checks.find(
        query, sort=NEWEST_FIRST, batch_size=CHECKS_IN_A_PAGE, session=session
    )
    while documents := await found.to_list(CHECKS_IN_A_PAGE):
        yield [decode(document, Check) for document in documents]


async def lock(mongo: Mongo, tracker_ids: Sequence[str], session: Session) -> list[Tracker]:
    """The trackers that exist. Another transaction that locks one of them has to start again."""
    these, trackers = {"_id": among(tracker_ids)}, []
    for collection in collections(mongo):
        locked = await collection.update_many(these, LOCK, session=session)
        if locked.matched_count:
            trackers += await find_trackers(collection, these, session=session)
    return trackers


async def remove(mongo: Mongo, collection: Collection, tracker_ids: Sequence[str]) -> None:
    """Trackers, with their history. The trackers go last, so a crash leaves no orphans."""
    these, their_checks = {"_id": among(tracker_ids)}, {"tracker": {"$in": list(tracker_ids)}}

    async def write(session: Session) -> None:
        await collection.delete_many(these, session=session)
        await mongo.standings.delete_many(these, session=session)
        await mongo.checks.delete_many(their_checks, session=session)

    await mongo.checks.delete_many(their_checks)  # too many for a transaction, perhaps
    await mongo.transaction(write)
