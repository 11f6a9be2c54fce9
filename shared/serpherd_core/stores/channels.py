"""Channels, and the digest that each has yet to be sent."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from bson import ObjectId
from pymongo import ReplaceOne

from serpherd.models.channels import Topic
from serpherd_core.domain.channels.channels import Channel
from serpherd_core.domain.channels.digests import Digest
from serpherd_core.stores import mongo as m

INDEXES = {
    "channels": [
        m.index("owner"),  # owned_by, listening
        m.index("project_id", sparse=True),  # listening
        m.index("topics"),  # with_topic
        m.index("next_report_at", sparse=True),  # reports_due
    ]
}


class ChannelStore:
    def __init__(self, mongo: m.Mongo) -> None:
        self._channels, self._digests = mongo.database.channels, mongo.database.digests

    async def add(self, channel: Channel) -> None:
        await self._channels.insert_one(m.encode(channel))

    async def get(self, channel_id: str) -> Channel | None:
        return next(iter(await self._find({"_id": ObjectId(channel_id)})), None)

    async def owned_by(self, owner: int) -> list[Channel]:
        return await self._find({"owner": owner}, sort=[("_id", 1)])

    async def listening(self, owners: Collection[int], projects: Collection[str]) -> list[Channel]:
        """These users' channels, and anyone's for these projects."""
        either = [{"owner": {"$in": list(owners)}}, {"project_id": {"$in": list(projects)}}]
        return await self._find({"$or": either})

    async def with_topic(self, topic: Topic) -> list[Channel]:
        return await self._find({"topics": topic})

    async def reports_due(self, now: datetime) -> list[Channel]:
        return await self._find({"next_report_at": {"$lte": now}}, limit=20)

    async def change(
        self,
        channel_id: str,
        fields: m.Document,
        session: m.Session | None = None,
        **unless_changed: object,
    ) -> bool:
        """False if it is gone, or no longer has the values in `unless_changed`."""
        kept = {k: {"$in": [[], None]} if v == () else v for k, v in unless_changed.items()}
        this = {"_id": ObjectId(channel_id), **kept}
        done = await self._channels.update_one(this, {"$set": fields}, session=session)
        return bool(done.matched_count)

    async def remove(
        self,
        *,
        channel_id: str | None = None,
        owner: int | None = None,
        project_id: str | None = None,
    ) -> None:
        which = m.given(_id=channel_id and ObjectId(channel_id), owner=owner, project_id=project_id)
        assert which
        await self._channels.delete_many(which)

    async def digests(self, channel_ids: Collection[str], session: m.Session) -> list[Digest]:
        query = {"_id": m.among(channel_ids)}
        return [m.decode(e, Digest) for e in await m.find(self._digests, query, session=session)]

    async def waiting_digests(self, quiet_since: datetime, old_since: datetime) -> list[Digest]:
        """Those to which nothing has been added of late, and those begun long ago; no changes."""
        either = [{"last_at": {"$lte": quiet_since}}, {"first_at": {"$lte": old_since}}]
        found = await m.find(self._digests, {"$or": either}, projection={"largest": 0})
        return [m.decode(each, Digest) for each in found]

    async def save_digests(self, digests: Sequence[Digest], session: m.Session) -> None:
        if writes := [ReplaceOne({"_id": ObjectId(d.id)}, m.encode(d), True) for d in digests]:
            await self._digests.bulk_write(writes, session=session)

    async def take_digest(self, channel_id: str, session: m.Session) -> Digest | None:
        this = {"_id": ObjectId(channel_id)}
        found = await self._digests.find_one_and_delete(this, session=session)
        return m.decode(found, Digest) if found else None

    async def _find(self, query: m.Document, **options: Any) -> list[Channel]:
        return [m.decode(each, Channel) for each in await m.find(self._channels, query, **options)]
