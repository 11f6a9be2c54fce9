"""Counts of finished tasks, for each owner, engine and minute.

The scheduler rolls up each minute once it is well past. Later minutes are counted on request.
"""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from serpherd.stores.mongo import Document, Mongo, aggregate

MARK = {"_id": "rolled up until"}
BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
LAG = timedelta(minutes=10)  # time for the sweep to add a row that a crash left out


def _one_if(state: str) -> Document:
    return {"$cond": [{"$eq": ["$state", state]}, 1, 0]}


COUNTS: dict[str, Any] = {
    "tasks": 1,
    "scrapes": "$searched",
    "cache_hits": {"$toInt": "$cached"},
    "captchas": "$captchas",
    "failed": _one_if("failed"),
    "cancelled": _one_if("cancelled"),
}


def _count(match: Document) -> list[Document]:
    minute = {"$dateTrunc": {"date": "$finished_at", "unit": "minute"}}
    key = {"owner": "$owner", "engine": "$engine", "minute": minute}
    return [
        {"$match": match},
        {"$group": {"_id": key, **{name: {"$sum": each} for name, each in COUNTS.items()}}},
        {"$set": {name: f"$_id.{name}" for name in key}},
    ]


async def rolled_up_until(mongo: Mongo) -> datetime:
    mark = await mongo.usage.find_one(MARK)
    return mark["until"] if mark else BEGINNING


async def roll_up(
    mongo: Mongo, now: datetime, *, at_least_until: datetime = BEGINNING, again: bool = False
) -> None:
    """Count the minutes that have closed since the last time or, `again`, all of them.

    Safe to repeat, even on a minute that retention has begun to purge: the larger count stays.
    """
    since = BEGINNING if again else await rolled_up_until(mongo)
    until = max(now - LAG, at_least_until).replace(second=0, microsecond=0)
    if since < until:
        closed = _count({"finished_at": {"$gte": since, "$lt": until}})
        larger = {"$cond": [{"$gt": ["$$new.tasks", "$tasks"]}, "$$new", "$$ROOT"]}
        merge = {"into": mongo.usage.name, "whenMatched": [{"$replaceWith": larger}]}
        await aggregate(mongo.finished, *closed, {"$merge": merge})
        await mongo.usage.update_one(MARK, {"$max": {"until": until}}, upsert=True)


async def totals(
    mongo: Mongo, owner: int | None, since: datetime, by: Literal["minute", "day", "engine"]
) -> list[Document]:
    """The counts since a time, in order of `by`. Without an owner, everyone's."""
    mark = await rolled_up_until(mongo)
    whose = {} if owner is None else {"owner": owner}
    key = "$engine" if by == "engine" else {"$dateTrunc": {"date": "$minute", "unit": by}}
    recent = _count({"finished_at": {"$gte": max(since, mark)}, **whose})
    return await aggregate(
        mongo.usage,
        {"$match": {**whose, "minute": {"$gte": since, "$lt": mark}}},
        {"$unionWith": {"coll": mongo.finished.name, "pipeline": recent}},
        {"$group": {"_id": key, **{name: {"$sum": f"${name}"} for name in COUNTS}}},
        {"$sort": {"_id": 1}},
        {"$set": {by: "$_id"}},
        {"$unset": "_id"},
    )
