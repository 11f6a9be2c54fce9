"""Puts tasks whose back-off is over into their lanes."""

from collections.abc import Callable, Iterable

from serpherd import clock
from serpherd.loops import Loop
from serpherd.rules import lifecycle
from serpherd.rules.lanes import Lane
from serpherd.stores.eventlog import EventLog

AT_ONCE = 250


class Stager:
    """`RetryScheduled` wakes it on time. Each `period` it looks for retries that it missed."""

    def __init__(
        self, log: EventLog, open_lanes: Callable[[Iterable[Lane]], None], period: float
    ) -> None:
        self._period = period
        self._log = log
        self._open_lanes = open_lanes
        self.loop = Loop(self.step, period)

    async def step(self) -> None:
        now = clock.now()
        soon = {"stage": "backoff", "due": {"$lte": clock.after(now, self._period)}}
        found = await self._log.pools.find(
            soon, projection=["due"], sort=[("due", 1)], limit=AT_ONCE
        )
        due = [str(task["_id"]) for task in found if task["due"] <= now]
        if changes := await self._log.apply(lifecycle.time_out, due):
            self._open_lanes(change.task.lane for change in changes.values())
        if len(due) >= AT_ONCE:
            self.loop.wake()
        elif later := [task["due"] for task in found if task["due"] > now]:
            self.loop.wake_at(min(later))
