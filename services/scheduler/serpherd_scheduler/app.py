"""Wires the service together."""

from functools import partial
from typing import get_args

from fastapi import FastAPI
from prometheus_client import Gauge

from serpherd import clock
from serpherd.loops import Loop
from serpherd.rules.stages import Stage
from serpherd.settings import Settings
from serpherd.stores.backbone import Backbone
from serpherd.web.service import service_app
from serpherd_scheduler.departures import clear_departed
from serpherd_scheduler.retention import purge
from serpherd_scheduler.settler import settle
from serpherd_scheduler.sweep import sweep
from serpherd_scheduler.tracking.scan import scan

POOLED = Gauge("serpherd_pool_tasks", "Tasks in the pools, by what they wait for.", ["stage"])
OLDEST = Gauge("serpherd_oldest_task_seconds", "Age of the oldest task in the pools.")
PARKED = Gauge("serpherd_parked_messages", "Messages that are parked now.")


def create_app(settings: Settings) -> FastAPI:
    stores = Backbone(settings)

    async def measure() -> None:
        pools = stores.log.pools
        counts = {s: await pools.count({"stage": s}) for s in get_args(Stage) if s != "ready"}
        counts["ready"] = max(0, await pools.size() - sum(counts.values()))  # too many to count
        for stage, count in counts.items():
            POOLED.labels(stage).set(count)
        oldest = await pools.find({}, projection=["_id"], sort=[("_id", 1)], limit=1)
        born = min((each["_id"].generation_time for each in oldest), default=clock.now())
        OLDEST.set((clock.now() - born).total_seconds())
        PARKED.set(await stores.mongo.parked.count_documents({}))

    loops = [
        Loop(partial(sweep, stores), settings.sweep_seconds),
        Loop(partial(purge, stores), settings.sweep_seconds),
        Loop(partial(scan, stores), 1),
        Loop(partial(settle, stores), 1),
        Loop(partial(clear_departed, stores), 3),
    ]
    return service_app("scheduler", stores, needs=("mongodb",), parts=loops, measure=measure)
