"""One small row for each finished task, for lists, batch counts, usage and retention."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, get_args

from bson import ObjectId

from serpherd import ids
from serpherd.rules.queries import engine_of, kind_of
from serpherd.rules.task import State, Task
from serpherd.stores.mongo import Document, Mongo, aggregate, in_batch, insert_new


def row(task: Task) -> Document:
    request = task.request
    tags = request.options.tags
    return {
        "_id": ObjectId(task.id),
        "owner": request.owner,
        "kind": kind_of(request.query),
        "engine": engine_of(request.query),
        "state": task.state,
        "cached": task.cached,
        "searched": task.searched,
        "captchas": task.captchas,
        "finished_at": task.finished_at,
        **({"tags": list(tags)} if tags else {}),
    }


async def add(mongo: Mongo, tasks: Iterable[Task]) -> None:
    await insert_new(mongo.finished, [row(task) for task in tasks])


async def batch_view(mongo: Mongo, member: Task) -> dict[str, Any]:
    """The batch that a task belongs to, as clients see it."""
    batch_id = ids.batch_of(member.id)
    tasks, size = in_batch(batch_id), member.request.batch_size
    this = {"$match": {"_id": tasks}}
    # The pools first: a task that ends between the two reads is then in both, not in neither.
    in_pool: Counter[str] = Counter()
    for pool in mongo.pools.values():
        stages = await aggregate(pool, this, {"$sortByCount": "$stage"})
        in_pool.update({s["_id"]: s["count"] for s in stages if s["_id"] != "settling"})
    tally = {"_id": "$state", "count": {"$sum": 1}, "last": {"$max": "$finished_at"}}
    ends = await aggregate(mongo.finished, this, {"$group": tally})

    counts = dict.fromkeys(get_args(State), 0) | {end["_id"]: end["count"] for end in ends}
    unfinished = max(0, size - sum(counts.values()))
    counts["running"] = min(in_pool.pop("running", 0), unfinished)
    counts["queued"] = min(sum(in_pool.values()), unfinished - counts["running"])
    done = not counts["running"] and not counts["queued"]
    return {
        "batch_id": batch_id,
        "size": size,
        "counts": counts,
        "finished": done,
        "created_at": member.created_at,
        "finished_at": max((end["last"] for end in ends), default=None) if done else None,
    }
