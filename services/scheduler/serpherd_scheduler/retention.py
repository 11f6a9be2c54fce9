"""Purges finished tasks, their events and spent notices once they are old enough."""

from dataclasses import dataclass

from serpherd_core.runtime import clock
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.deliveries import DeliveryStore
from serpherd_core.stores.event_log import EventLog
from serpherd_core.stores.finished import FinishedStore
from serpherd_core.stores.notices import NoticeStore
from serpherd_core.stores.usage import UsageStore


@dataclass
class Retention:
    _settings: Settings
    _events: EventLog
    _finished: FinishedStore
    _deliveries: DeliveryStore
    _notices: NoticeStore
    _usage: UsageStore

    async def step(self) -> None:
        cutoff = clock.from_now(-self._settings.retention_days * 86_400)
        await self._usage.roll_up(clock.now(), at_least_until=cutoff)  # usage outlives the tasks
        cutoff = min(cutoff, await self._usage.rolled_up_until())
        await self._notices.purge(cutoff)
        async for page in self._finished.older_than(cutoff):
            tasks = (await self._events.load(page)).values()
            owing = [task for task in tasks if task.deliver_at or task.owes_settling or task.lease]
            await self._deliveries.write(owing)  # a crash may have cut a redelivery short
            done = set(page) - {task.id for task in owing}
            await self._events.entries.purge(done)
            await self._finished.remove(done)
