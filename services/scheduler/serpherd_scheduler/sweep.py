"""Announces again the tasks whose message was lost, and fails those that have waited too long."""

import asyncio
from collections.abc import Collection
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
WATCH_SECONDS = 1


@dataclass
class Sweep:
    _events: EventLog
    _pools: PoolStore
    _bus: Bus
    _began: datetime | None = None  # what falls due later is left for the next sweep

    async def step(self) -> bool:
        """A page of each stage. True if the sweep goes on."""
        is_first, began = not self._began, self._began or clock.now()
        self._began, more = None, False
        for stage in IN_LINE:
            more |= await self._sweep_page(await self._pools.due(stage, began, PAGE))
        with suppress(OutageError):  # announcing is pointless until the broker is back
            await self._bus.backlog("cache_gate")
            for stage in EXPECTING_NEWS:
                due = await self._pools.due(stage, began, PAGE)
                if not (is_first and len(due) >= PAGE and await self._is_moving(stage, due)):
                    more |= await self._sweep_page(due)
        self._began = began if more else None
        return more

    async def _is_moving(self, stage: Stage, due: Collection[str]) -> bool:
        """If the longest due are being worked on, cache_gate is slow and has lost no news."""
        await asyncio.sleep(WATCH_SECONDS)
        return list((await self._pools.stages(due)).values()).count(stage) < len(due)

    async def _sweep_page(self, due: Collection[str]) -> bool:
        """True if there may be more. Reprojecting a task moves its due time on."""
        expired = []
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
