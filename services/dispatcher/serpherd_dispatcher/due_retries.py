"""Puts tasks whose back-off is over into their lanes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from serpherd_core.domain.tasks import lifecycle
from serpherd_core.domain.tasks.lanes import Lane
from serpherd_core.domain.times import after
from serpherd_core.runtime import clock
from serpherd_core.runtime.loops import Loop
from serpherd_core.stores.event_log import EventLog
from serpherd_core.stores.pools import PoolStore

AT_ONCE = 250


@dataclass
class DueRetries:
    """`RetryScheduled` wakes its loop on time. Each period it looks for retries that it missed."""

    _events: EventLog
    _pools: PoolStore
    _add_lanes: Callable[[Iterable[Lane]], None]
    _period: float

    def __post_init__(self) -> None:
        self.loop = Loop(self.step, self._period)

    async def step(self) -> None:
        now = clock.now()
        soon = await self._pools.due("backoff", after(now, self._period), AT_ONCE)
        due = [task_id for task_id, at in soon.items() if at <= now]
        if tasks := (await self._events.reproject(due)).values():
            expired = (task.id for task in tasks if lifecycle.has_expired(task, now))
            await self._events.apply(lifecycle.time_out, expired)
            self._add_lanes(task.lane for task in tasks)
        if len(due) >= AT_ONCE:
            self.loop.wake()
        elif later := [at for at in soon.values() if at > now]:
            self.loop.wake_at(min(later))
