"""The safety net: finds tasks whose message was lost, and tasks that have waited too long."""

from contextlib import suppress
from datetime import datetime

from prometheus_client import Counter

from serpherd import clock
from serpherd.outages import OutageError
from serpherd.rules import lifecycle
from serpherd.rules.events import ScrapeJoined
from serpherd.rules.stages import Stage
from serpherd.stores.backbone import Backbone

RESCUED = Counter("serpherd_sweep_rescues", "Tasks that the sweep announced again.")

IN_LINE: tuple[Stage, ...] = ("ready", "backoff")
EXPECTING_NEWS: tuple[Stage, ...] = ("new", "sharing")
PAGE = 1000
BUSY_MESSAGES = 20  # with more than this in its queue, cache_gate is slow rather than uninformed


async def sweep(stores: Backbone) -> None:
    began = clock.now()  # what falls due meanwhile is left for the next sweep, so that this ends
    for stage in IN_LINE:
        while await _sweep_page(stores, stage, began):
            pass
    with suppress(OutageError):  # announcing is pointless until the broker is back
        for stage in EXPECTING_NEWS:
            await stores.bus.backlog("cache_gate")
            while await _sweep_page(stores, stage, began):
                if await stores.bus.backlog("cache_gate") > BUSY_MESSAGES:
                    break


async def _sweep_page(stores: Backbone, stage: Stage, by: datetime) -> bool:
    """Committing also mends each task's pool document, and moves its due time on."""
    due = await stores.log.pools.due(stage, by, PAGE)
    for task, _ in (await stores.log.apply(lifecycle.time_out, due)).values():
        if task.phase == "new":
            stores.bus.announce(task, task.request, task.created_at)
            RESCUED.inc()
        elif task.phase == "sharing" and task.leader:
            stores.bus.announce(task, ScrapeJoined(task.leader), clock.now())
    return len(due) >= PAGE
