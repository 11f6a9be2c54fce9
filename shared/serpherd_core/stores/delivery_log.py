"""Lists all that was sent for a user: tasks' webhooks from `finished_tasks`, and notices."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from bson import ObjectId

from serpherd.models.channels import DeliveryState
from serpherd_core.stores import mongo as m


class Logged(NamedTuple):
    order: str  # a task's id, or a notice's `order`
    id: str
    is_task: bool


class DeliveryFilter(NamedTuple):
    owner: int
    kind: Literal["task", "alert", "channel"] | None = None
    channel_id: str | None = None
    states: Sequence[DeliveryState] = get_args(DeliveryState)


class DeliveryLog:
    def __init__(self, mongo: m.Mongo) -> None:
        self._tasks, self._notices = mongo.database.finished_tasks, mongo.database.notices

    async def page(self, wanted: DeliveryFilter, after: str | None, limit: int) -> list[Logged]:
        """Newest first. A task whose first try is pending is filed as delivered."""
        before, states = {"$lt": ObjectId(after)} if after else None, {"$in": list(wanted.states)}
        found = []
        if wanted.kind in (None, "task") and not wanted.channel_id:
            query = m.given(owner=wanted.owner, delivery=states, _id=before)
            tasks = await m.find_ids(self._tasks, query, sort=[("_id", -1)], limit=limit)
            found += [Logged(each, each, True) for each in tasks]
        if wanted.kind != "task":
            query = m.given(owner=wanted.owner, state=states, order=before)
            of_kind = {"alert": {"$eq": None}, "channel": {"$ne": None}}.get(wanted.kind or "")
            query |= m.given(channel_id=wanted.channel_id or of_kind)
            options = {"projection": ["order"], "sort": [("order", -1)], "limit": limit}
            notices = await m.find(self._notices, query, **options)
            found += [Logged(str(each["order"]), str(each["_id"]), False) for each in notices]
        return sorted(found, reverse=True)[:limit]
