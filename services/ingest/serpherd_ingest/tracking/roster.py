"""One user's trackers of one kind: finding, adding, changing and removing them."""

import re
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import bson
import msgspec
from bson import ObjectId
from bson.raw_bson import RawBSONDocument
from msgspec.structs import replace
from pymongo.errors import DuplicateKeyError

from serpherd import clock, ids
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import Document, Session, find
from serpherd.tracking import standings, store
from serpherd.tracking.schedules import next_run
from serpherd.tracking.trackers import ACTIVE, Tracker
from serpherd.web.bodies import MIB
from serpherd.web.problems import ProblemError, not_found
from serpherd_ingest.tracking.importing import checked_plans
from serpherd_ingest.tracking.kinds import Kind
from serpherd_ingest.tracking.schemas import Plan, Selection

PAGE = 2000
TRANSACTION_BYTES = 48 * MIB  # more may not fit in MongoDB's cache


class Draft(NamedTuple):
    """A new tracker, already encoded, so that storing many does not hold up the event loop."""

    identity: str
    document: RawBSONDocument
    tasks: int  # that it makes at once


def rescheduled(old: Tracker, new: Tracker, now: datetime) -> Tracker:
    """A tracker that has never run is due as soon as it is active."""
    if (old.status, old.schedule, old.timezone) == (new.status, new.schedule, new.timezone):
        return new
    if new.status != ACTIVE:
        return replace(new, next_run_at=None)
    due = next_run(new.schedule, new.timezone, now) if new.last_run_at else now
    return replace(new, next_run_at=due)


def _in_pages(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + PAGE] for start in range(0, len(items), PAGE))


class Roster:
    def __init__(self, stores: Backbone, kind: Kind, owner: int) -> None:
        self.kind = kind
        self.mongo = stores.mongo
        self.settings = stores.settings
        self._owner = owner
        self._collection = kind.collection(stores.mongo)

    async def get(self, tracker_id: str, session: Session | None = None) -> Tracker:
        if ids.is_id(tracker_id):
            this = {"_id": ObjectId(tracker_id), "owner": self._owner}
            for tracker in await store.find_trackers(self._collection, this, session=session):
                return tracker
        raise not_found(f"tracked {self.kind.name}")

    def _query(self, wanted: Selection) -> Document:
        words = wanted.text and {"$regex": re.escape(store.searchable(wanted.text))}
        query = {"owner": self._owner, "tags": wanted.tag, "status": wanted.status, "words": words}
        return {field: value for field, value in query.items() if value is not None}

    async def page(self, wanted: Selection, after: str | None, limit: int) -> list[Tracker]:
        return await store.page(self._collection, self._query(wanted), after, limit)

    def pages(self, wanted: Selection, size: int) -> AsyncIterator[list[Tracker]]:
        return store.pages(self._collection, self._query(wanted), size)

    def draft(self, plans: Iterable[Plan]) -> list[Draft]:
        """New trackers, not stored yet. Duplicates are dropped."""
        now, size = clock.now(), 0
        drafts: dict[str, Draft] = {}
        for plan in plans:
            own = {"id": str(ObjectId()), "owner": self._owner, "created_at": now}
            times = {"updated_at": now, "next_run_at": now if plan["status"] == ACTIVE else None}
            tracker = msgspec.convert(plan | own | times, self.kind.tracker)
            document = store.document_of(tracker)
            if (identity := document["identity"]) not in drafts:
                encoded = bson.encode(document)
                tasks = len(tracker.queries()) if tracker.status == ACTIVE else 0
                drafts[identity] = Draft(identity, RawBSONDocument(encoded), tasks)
                if (size := size + len(encoded)) > TRANSACTION_BYTES:
                    limit = f"{TRANSACTION_BYTES // MIB} MiB"
                    raise ProblemError(
                        413, f"These trackers take over {limit}. Send fewer at once."
                    )
        return list(drafts.values())

    def _same_as(self, drafts: Sequence[Draft]) -> Document:
        return {"owner": self._owner, "identity": {"$in": [draft.identity for draft in drafts]}}

    async def untracked(
        self, drafts: Sequence[Draft], session: Session | None = None
    ) -> list[Draft]:
        new = []
        for some in _in_pages(drafts):
            identities = {"projection": {"identity": 1, "_id": 0}, "session": session}
            found = await find(self._collection, self._same_as(some), **identities)
            known = {document["identity"] for document in found}
            new += [draft for draft in some if draft.identity not in known]
        return new

    async def add(self, drafts: Sequence[Draft]) -> int:
        """Store those that are not tracked yet, all or none, and give their number."""

        async def write(session: Session) -> int:
            new = await self.untracked(drafts, session)
            for some in _in_pages(new):
                documents = [draft.document for draft in some]
                await self._collection.insert_many(documents, session=session)
            return len(new)

        return await self.mongo.transaction(write)

    async def resolve(self, drafts: Sequence[Draft]) -> list[Tracker]:
        """For each draft, the stored tracker that is the same, or else the draft itself."""
        found = await find(self._collection, self._same_as(drafts))
        stored = {document["identity"]: document for document in found}
        documents = (stored.get(d.identity) or bson.decode(d.document.raw) for d in drafts)
        return [store.decode(document, Tracker) for document in documents]

    async def change(self, tracker_id: str, changes: Mapping[str, Any]) -> Tracker:
        async def write(session: Session) -> tuple[Tracker, Tracker]:
            old, now = await self.get(tracker_id, session), clock.now()
            fields = msgspec.to_builtins(old, builtin_types=(datetime,))
            chosen = {name: fields[name] for name in self.kind.settings if name in fields}
            if changes.get("domain", old.domain) != old.domain:
                chosen.pop("url", None)  # a page of the old site
            [plan] = checked_plans(self.kind, {**chosen, **changes}, self.settings)
            new = msgspec.convert(fields | plan | {"updated_at": now}, self.kind.tracker)
            new = rescheduled(old, new, now)
            this = {"_id": ObjectId(old.id)}
            await self._collection.replace_one(this, store.document_of(new), session=session)
            return old, new

        try:
            old, new = await self.mongo.transaction(write)
        except DuplicateKeyError:
            detail = f"You already track a {self.kind.name} with these settings."
            raise ProblemError(409, detail) from None
        if new.subject != old.subject:
            await standings.rebuild(self.mongo, [new.id])
        return new

    async def remove(self, tracker: Tracker) -> None:
        await store.remove(self.mongo, self._collection, [tracker.id])
