"""Finding a user's tasks, and showing them."""

from collections.abc import AsyncIterator, Iterable
from functools import cache, partial
from typing import Any

from bson import ObjectId

from serpherd import clock, ids
from serpherd.rules.fleet import Fleet
from serpherd.rules.task import FINAL, Task, fold
from serpherd.rules.views import task_view
from serpherd.stores import fleet as stored_fleet
from serpherd.stores.backbone import Backbone
from serpherd.stores.eventlog import entry_of
from serpherd.stores.mongo import Document, find, in_batch
from serpherd.web.problems import not_found
from serpherd_ingest.paging import page_of
from serpherd_ingest.tasks.schemas import TaskFilter
from serpherd_ingest.tasks.waiting import lane_reason, own_reason

STAGES = {"queued": ["new", "ready", "backoff", "sharing"], "running": ["running"]}


async def own_task(stores: Backbone, owner: int, task_id: str) -> Task:
    task = (await stores.log.load([task_id])).get(task_id) if ids.is_id(task_id) else None
    if not task or task.request.owner != owner:
        raise not_found("task")
    return task


async def batch_member(stores: Backbone, owner: int, batch_id: str) -> Task:
    """Any task of the batch, as it was created."""
    if ids.is_id(batch_id) and batch_id == ids.batch_of(batch_id):
        first = await find(stores.mongo.events, {"task": in_batch(batch_id), "seq": 1}, limit=1)
        for task in fold(map(entry_of, first)).values():
            if task.request.owner == owner:
                return task
    raise not_found("batch")


async def views(stores: Backbone, tasks: Iterable[Task]) -> list[dict[str, Any]]:
    now, tasks = clock.now(), list(tasks)
    in_lane = any(task.is_queued and not own_reason(task, now) for task in tasks)
    fleet = await stored_fleet.read(stores.mysql, now) if in_lane else Fleet()
    of_lane = cache(partial(lane_reason, fleet=fleet))
    return [
        task_view(task, (own_reason(task, now) or of_lane(task.lane)) if task.is_queued else None)
        for task in tasks
    ]


async def page(
    stores: Backbone, owner: int, wanted: TaskFilter, *, oldest_first: bool = False
) -> tuple[list[Task], str | None]:
    """Unfinished tasks are found through the pools, and the rest through `finished_tasks`."""
    span: Document = in_batch(wanted.batch_id) if wanted.batch_id else {}
    if wanted.cursor:
        span["$gt" if oldest_first else "$lt"] = ObjectId(wanted.cursor)
    query: Document = {"owner": owner, **({"_id": span} if span else {})}
    query |= {"tags": wanted.tag} if wanted.tag else {}
    searches = []
    if wanted.state not in FINAL:
        stage = {"stage": {"$in": STAGES[wanted.state]}} if wanted.state else {}
        pools = stores.mongo.pools
        searches += [(pools[kind], query | stage) for kind in pools if wanted.kind in (None, kind)]
    if wanted.state not in STAGES:
        filters = wanted.model_dump(include={"state", "kind"}, exclude_none=True)
        searches.append((stores.mongo.finished, query | filters))

    found: set[str] = set()
    order = [("_id", 1 if oldest_first else -1)]
    for collection, match in searches:  # the pools first, since tasks move from there
        rows = await find(collection, match, projection=["_id"], sort=order, limit=wanted.limit + 1)
        found.update(str(row["_id"]) for row in rows)
    task_ids, cursor = page_of(sorted(found, reverse=not oldest_first), wanted.limit, str)
    loaded = await stores.log.load(task_ids)
    tasks = (loaded[each] for each in task_ids if each in loaded)
    return [task for task in tasks if wanted.state in (None, task.state)], cursor


async def batch_pages(stores: Backbone, owner: int, batch_id: str) -> AsyncIterator[list[Task]]:
    wanted = TaskFilter(batch_id=batch_id, limit=250)
    while True:
        tasks, wanted.cursor = await page(stores, owner, wanted, oldest_first=True)
        yield tasks
        if not wanted.cursor:
            return
