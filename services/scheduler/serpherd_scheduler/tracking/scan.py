"""Makes the tasks of the trackers that are due.

Moving `next_run_at` on and storing the tasks is one transaction. So each period gets one run,
however many schedulers scan, and wherever one of them dies.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from bson import ObjectId
from prometheus_client import Counter
from pymongo import UpdateOne

from serpherd import clock
from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import Collection, Document, Session, among
from serpherd.tracking import store
from serpherd.tracking.schedules import next_run
from serpherd.tracking.trackers import ACTIVE, Tracker
from serpherd_scheduler.tracking.strays import insistently

PERIODS = Counter("serpherd_tracker_periods", "Trackers' periods, run or skipped.", ["outcome"])

PAGE = 250


def due_at(now: datetime) -> Document:
    return {"status": ACTIVE, "next_run_at": {"$lte": now}}


async def scan(stores: Backbone, time: Callable[[], datetime] = clock.now) -> bool:
    """One page of each kind. True if there may be more."""
    more = False
    for collection in store.collections(stores.mongo):
        if await collection.find_one(due_at(time()), ["_id"]):
            runs = await insistently(stores.mongo, partial(_run_due, stores, collection, time))
            for tasks in runs:
                stores.log.created(tasks)
                PERIODS.labels("run" if tasks else "skipped").inc()
            more |= len(runs) >= PAGE
    return more


async def _run_due(
    stores: Backbone, collection: Collection, time: Callable[[], datetime], session: Session
) -> list[list[Task]]:
    """The new tasks of each tracker that was due: none if it skips this period."""
    now = time()
    longest_due: Document = {"sort": [("next_run_at", 1)], "session": session}
    # Schedulers want the same page. This way the losers find out before they have done any work.
    if not await collection.find_one_and_update(due_at(now), store.LOCK, **longest_due):
        return []
    trackers = await store.find_trackers(collection, due_at(now), limit=PAGE, **longest_due)
    unfinished = await _unfinished(stores, trackers)
    runs, writes = [], []
    for tracker in trackers:
        tasks = []
        change: Document = {"next_run_at": next_run(tracker.schedule, tracker.timezone, now)}
        if unfinished.isdisjoint(tracker.last_run):
            tasks = stores.log.draft(
                tracker.owner, tracker.queries(), tracker.options(), clock.now()
            )
            change |= {"last_run_at": now, "last_run": [task.id for task in tasks]}
        runs.append(tasks)
        writes.append(UpdateOne({"_id": ObjectId(tracker.id)}, {"$set": change}))
    await collection.bulk_write(writes, ordered=False, session=session)
    await stores.log.insert([task for tasks in runs for task in tasks], session)
    return runs


async def _unfinished(stores: Backbone, trackers: Sequence[Tracker]) -> set[str]:
    last_runs = among(task_id for tracker in trackers for task_id in tracker.last_run)
    pooled = await stores.log.pools.find({"_id": last_runs}, projection=["stage"])
    return {str(task["_id"]) for task in pooled if task["stage"] != "settling"}
