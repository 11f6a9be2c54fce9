"""The backlog and the recent throughput, at a glance."""

from datetime import timedelta
from typing import Annotated

from fastapi import Query

from serpherd import clock, models
from serpherd.stores import usage
from serpherd_ingest.access import Caller, Stores, router

routes = router("tasks")


@routes.get("/overview")
async def overview(
    caller: Caller, stores: Stores, minutes: Annotated[int, Query(ge=1, le=1440)] = 60
) -> models.Overview:
    """Counts of your own tasks or, for an admin, of everyone's."""
    pools, owner = stores.log.pools, None if caller.is_admin else caller.id
    whose = {} if owner is None else {"owner": owner}
    pooled = await (pools.count(whose) if whose else pools.size())
    running = await pools.count({"stage": "running", **whose})
    settling = await pools.count({"stage": "settling", **whose})
    first = await pools.find(whose, projection=["owner"], sort=[("_id", 1)], limit=1)
    oldest = min(first, key=lambda task: task["_id"], default=None)
    since = clock.now().replace(second=0, microsecond=0) - timedelta(minutes=minutes - 1)
    return models.Overview.model_validate(
        {
            "queued": max(0, pooled - running - settling),
            "running": running,
            "oldest_task_id": str(oldest["_id"])
            if oldest and oldest.get("owner") == caller.id
            else None,
            "oldest_created_at": oldest and oldest["_id"].generation_time,
            "minutes": minutes,
            "by_minute": await usage.totals(stores.mongo, owner, since, "minute"),
            "by_engine": await usage.totals(stores.mongo, owner, since, "engine"),
        }
    )
