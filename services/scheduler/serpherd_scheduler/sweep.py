"""Announces again the tasks whose message was lost, and fails those that have waited too long."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import Counter

from serpherd_core.domain.tasks import lifecycle
from serpherd_core.domain.tasks.events import ScrapeJoined
from serpherd_core.domain.tasks.stages import Stage
from serpherd_core.messaging.bus import Bus
from serpherd_core.runtime import clock
from serpherd_core.runtime.outages import OutageError
from serpherd_core.stores.event_log import EventLog
from serpherd_core.stores.pools import PoolStore

RESCUED = Counter("serpherd_sweep_rescues", "Tasks that the sweep announced again.")

IN_LINE: tuple[Stage, ...] = ("ready", "backoff")
EXPECTING_NEWS: tuple[Stage, ...] = ("new", "sharing")
PAGE = 1000
BUSY_MESSAGES = 20  # a longer queue means that cache_gate is slow, not that news was lost


@dataclass
class Sweep:
    _events: EventLog
    _pools: PoolStore
    _bus: Bus

    async def step(self) -> None:
        began = clock.now()  # what falls due meanwhile is left for the next sweep, so this one ends
        for stage in IN_LINE:
            while await self._sweep_page(stage, began):
                pass
        with suppress(OutageError):  # announcing is pointless until the broker is back
            for stage in EXPECTING_NEWS:
                await self._bus.backlog("cache_gate")
                while await self._sweep_page(stage, began):
                    if await self._bus.backlog("cache_gate") > BUSY_MESSAGES:
                        break

    async def _sweep_page(self, stage: Stage, by: datetime) -> bool:
        """True if there may be more. Reprojecting a task moves its due time on."""
        due, expired = await self._pools.due(stage, by, PAGE), []
        for task in (await self._events.reproject(due)).values():
            if lifecycle.has_expired(task, clock.now()):
                expired.append(task.id)
            elif task.phase == "new":
                self._bus.announce(task, task.request, task.created_at)
                RESCUED.inc()
            elif task.phase == "sharing" and task.leader:
                self._bus.announce(task, ScrapeJoined(task.leader), clock.now())
        await self._events.apply(lifecycle.time_out, expired)
        return len(due) >= PAGE
