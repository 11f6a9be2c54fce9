"""Every task in the log, a page at a time."""

from collections.abc import AsyncIterator

from bson import MinKey, ObjectId

from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import find

ENTRIES = 2000


async def all_tasks(stores: Backbone) -> AsyncIterator[list[Task]]:
    last: ObjectId | MinKey = MinKey()
    while page := await find(
        stores.mongo.events,
        {"task": {"$gt": last}},
        projection={"task": 1, "_id": 0},
        sort=[("task", 1)],
        limit=ENTRIES,
    ):
        last = page[-1]["task"]
        yield list((await stores.log.load({str(entry["task"]) for entry in page})).values())
