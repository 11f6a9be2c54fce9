"""Counts of finished tasks, for each owner, engine and minute.

The scheduler rolls up each minute once it is well past. Later minutes are counted on request.
"""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from serpherd_core.stores import mongo as m

INDEXES = {"usage": [m.index("owner", "minute"), m.index("minute")]}
MARK = {"_id": "rolled up until"}
BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
LAG = timedelta(minutes=10)  # time for the sweep to add a row that a crash left out


def _one_if(state: str) -> m.Document:
    return {"$cond": [{"$eq": ["$state", state]}, 1, 0]}


COUNTS: dict[str, Any] = {
    "tasks": 1,
    "scrapes": "$searched",
    "cache_hits": {"$toInt": "$cached"},
    "captchas": "$captchas",
    "failed": _one_if("failed"),
    "cancelled": _one_if("cancelled"),
}


def _count(match: m.Document) -> list[m.Document]:
    minute = {"$dateTrunc": {"date": "$finished_at", "unit": "minute"}}
    key = {"owner": "$owner", "engine": "$engine", "minute": minute}
    return [
        {"$match": match},
        {"$group": {"_id": key, **{name: {"$sum": each} for name, each in COUNTS.items()}}},
        {"$set": {name: f"$_id.{name}" for name in key}},
    ]


class UsageStore:
    def __init__(self, mongo: m.Mongo) -> None:
        self._usage, self._finished = mongo.database.usage, mongo.database.finished_tasks

    async def rolled_up_until(self) -> datetime:
        mark = await self._usage.find_one(MARK)
        return mark["until"] if mark else BEGINNING

    async def roll_up(
        self, now: datetime, *, at_least_until: datetime = BEGINNING, again: bool = False
    ) -> None:
        """Count the minutes that have closed since the last time or, `again`, all of them.

        Safe to repeat, even on a minute that retention has begun to purge: the larger count stays.
        """
        since = BEGINNING if again else await self.rolled_up_until()
        until = max(now - LAG, at_least_until).replace(second=0, microsecond=0)
        if since < until:
            closed = _count({"finished_at": {"$gte": since, "$lt": until}})
            larger = {"$cond": [{"$gt": ["$$new.tasks", "$tasks"]}, "$$new", "$$ROOT"]}
            merge = {"into": self._usage.name, "whenMatched": [{"$replaceWith": larger}]}
            await m.aggregate(self._finished, *closed, {"$merge": merge})
            await self._usage.update_one(MARK, {"$max": {"until": until}}, upsert=True)

    async def totals(
        self, owner: int | None, since: datetime, by: Literal["minute", "day", "engine"]
    ) -> list[m.Document]:
        """The counts since a time, in order of `by`. Without an owner, everyone's."""
        mark = await self.rolled_up_until()
        whose = m.given(owner=owner)
        key = "$engine" if by == "engine" else {"$dateTrunc": {"date": "$minute", "unit": by}}
        recent = _count({"finished_at": {"$gte": max(since, mark)}, **whose})
        return await m.aggregate(
            self._usage,
            {"$match": {**whose, "minute": {"$gte": since, "$lt": mark}}},
            {"$unionWith": {"coll": self._finished.name, "pipeline": recent}},
            {"$group": {"_id": key, **{name: {"$sum": f"${name}"} for name in COUNTS}}},
            {"$sort": {"_id": 1}},
            {"$set": {by: "$_id"}},
            {"$unset": "_id"},
        )
