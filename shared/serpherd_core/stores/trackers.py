"""Trackers, in one collection for each kind."""

import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import bson
from bson import ObjectId
from bson.raw_bson import RawBSONDocument
from pymongo import UpdateOne

from serpherd.keywords import canonical
from serpherd_core.domain.tracking import trackers as t
from serpherd_core.domain.tracking.trackers import Tracker
from serpherd_core.stores import mongo as m
from serpherd_core.stores.transactions import Transactions

COLLECTIONS: dict[type[Tracker], str] = {t.Keyword: "keywords", t.Anchor: "anchors"}
INDEXES = {
    name: [
        m.index("owner", "identity", unique=True),  # untracked, resolve
        m.index("owner", "_id"),  # page
        m.index("status", "next_run_at"),  # is_any_due, lock_due
    ]
    for name in COLLECTIONS.values()
}
LOCK = {"$inc": {"locks": 1}}  # any write holds a document until its transaction ends
PAGE = 2000


class TrackerFilter(NamedTuple):
    kind: type[Tracker]
    owner: int | None = None
    tag: str | None = None
    status: int | None = None
    text: str | None = None


class Draft(NamedTuple):
    """A new tracker, already encoded, so that storing many does not hold up the event loop."""

    identity: str
    document: RawBSONDocument
    tasks: int  # that it makes at once


def new_id() -> str:
    return str(ObjectId())


def document_of(tracker: Tracker) -> m.Document:
    """With two fields that exist only to be searched."""
    document = m.encode(tracker)
    words = "\n".join(canonical(each).lower() for each in tracker.words)
    search: m.Document = document.pop("search", {})
    return document | search | {"identity": t.identity_of(tracker), "words": words}


def tracker_of(document: m.Document) -> Tracker:
    return t.tracker_from(document | {"id": str(document["_id"])})


def draft_of(tracker: Tracker) -> Draft:
    document = document_of(tracker)
    tasks = len(tracker.queries()) if tracker.status == t.ACTIVE else 0
    return Draft(document["identity"], RawBSONDocument(bson.encode(document)), tasks)


def due_by(now: datetime) -> m.Document:
    return {"status": t.ACTIVE, "next_run_at": {"$lte": now}}


class TrackerStore:
    def __init__(self, mongo: m.Mongo, transactions: Transactions) -> None:
        self.transactions, self._database = transactions, mongo.database
        self._of = {kind: mongo.database[name] for kind, name in COLLECTIONS.items()}

    async def get(
        self, mine: TrackerFilter, tracker_id: str, session: m.Session | None = None
    ) -> Tracker | None:
        this = {"_id": ObjectId(tracker_id), "owner": mine.owner}
        return next(iter(await self._find(mine.kind, this, session=session)), None)

    async def page(self, wanted: TrackerFilter, after: str | None, limit: int) -> list[Tracker]:
        """Oldest first."""
        query = m.given(owner=wanted.owner, tags=wanted.tag, status=wanted.status)
        if wanted.text:
            query["words"] = {"$regex": re.escape(canonical(wanted.text).lower())}
        if after:
            query["_id"] = {"$gt": ObjectId(after)}
        return await self._find(wanted.kind, query, sort=[("_id", 1)], limit=limit)

    async def pages(self, wanted: TrackerFilter, size: int) -> AsyncIterator[list[Tracker]]:
        after = None
        while trackers := await self.page(wanted, after, size):
            after = trackers[-1].id
            yield trackers

    async def untracked(
        self, mine: TrackerFilter, drafts: Sequence[Draft], session: m.Session | None = None
    ) -> list[Draft]:
        """The drafts that are not the same as a stored tracker."""
        stored = await self._same_as(
            mine, drafts, projection={"identity": 1, "_id": 0}, session=session
        )
        return [draft for draft in drafts if draft.identity not in stored]

    async def resolve(self, mine: TrackerFilter, drafts: Sequence[Draft]) -> list[Tracker]:
        """For each draft, the stored tracker that is the same, or else the draft itself."""
        stored = await self._same_as(mine, drafts)
        return [tracker_of(stored.get(d.identity) or bson.decode(d.document.raw)) for d in drafts]

    async def _same_as(
        self, mine: TrackerFilter, drafts: Sequence[Draft], **options: Any
    ) -> dict[str, m.Document]:
        found = []
        for start in range(0, len(drafts), PAGE):
            identities = {"$in": [draft.identity for draft in drafts[start : start + PAGE]]}
            query = {"owner": mine.owner, "identity": identities}
            found += await m.find(self._of[mine.kind], query, **options)
        return {document["identity"]: document for document in found}

    async def add(self, mine: TrackerFilter, drafts: Sequence[Draft]) -> int:
        """Store those that are not tracked yet, all or none, and give their number."""

        async def write(session: m.Session) -> int:
            new = [draft.document for draft in await self.untracked(mine, drafts, session)]
            for start in range(0, len(new), PAGE):
                await self._of[mine.kind].insert_many(new[start : start + PAGE], session=session)
            return len(new)

        return await self.transactions.run(write)

    async def replace(self, tracker: Tracker, session: m.Session) -> None:
        this = {"_id": ObjectId(tracker.id)}
        await self._of[type(tracker)].replace_one(this, document_of(tracker), session=session)

    async def lock(self, tracker_ids: Iterable[str], session: m.Session) -> list[Tracker]:
        """The trackers that exist. Another transaction that locks one has to start again."""
        these, trackers = {"_id": m.among(tracker_ids)}, []
        for kind, collection in self._of.items():
            if (await collection.update_many(these, LOCK, session=session)).matched_count:
                trackers += await self._find(kind, these, session=session)
        return trackers

    async def is_any_due(self, kind: type[Tracker], now: datetime) -> bool:
        return bool(await self._of[kind].find_one(due_by(now), ["_id"]))

    async def lock_due(
        self, kind: type[Tracker], now: datetime, limit: int, session: m.Session
    ) -> tuple[list[Tracker], dict[str, Exception]]:
        """The longest due, and the ids of those among them that cannot be read.

        Locking the first tells a rival scheduler before it does any work.
        """
        options: m.Document = {"sort": [("next_run_at", 1)], "session": session}
        trackers, unreadable = [], dict[str, Exception]()
        if await self._of[kind].find_one_and_update(due_by(now), LOCK, **options):
            for document in await m.find(self._of[kind], due_by(now), limit=limit, **options):
                try:
                    trackers.append(tracker_of(document))
                except ValueError as error:
                    unreadable[str(document["_id"])] = error
        return trackers, unreadable

    async def update(
        self, kind: type[Tracker], changes: Mapping[str, m.Document], session: m.Session
    ) -> None:
        """Set some fields of each tracker."""
        if writes := [UpdateOne({"_id": ObjectId(i)}, {"$set": to}) for i, to in changes.items()]:
            await self._of[kind].bulk_write(writes, ordered=False, session=session)

    async def remove(self, kind: type[Tracker], tracker_ids: Sequence[str]) -> None:
        """Trackers, with their history. The trackers go last, so a crash leaves no orphans."""
        these, their_checks = {"_id": m.among(tracker_ids)}, {"tracker": {"$in": list(tracker_ids)}}

        async def write(session: m.Session) -> None:
            await self._of[kind].delete_many(these, session=session)
            await self._database.standings.delete_many(these, session=session)
            await self._database.checks.delete_many(their_checks, session=session)

        await self._database.checks.delete_many(their_checks)  # perhaps too many for a transaction
        await self.transactions.run(write)

    async def _find(self, kind: type[Tracker], query: m.Document, **options: Any) -> list[Tracker]:
        return [tracker_of(each) for each in await m.find(self._of[kind], query, **options)]
