"""Finding, showing, cancelling and counting a user's tasks and batches."""

from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial

from serpherd import models
from serpherd_core.domain import ids
from serpherd_core.domain.fleet import Fleet
from serpherd_core.domain.tasks import lifecycle
from serpherd_core.domain.tasks.lifecycle import Rule
from serpherd_core.domain.tasks.task import Task, fold
from serpherd_core.domain.tasks.views import TaskView, event_view, task_view
from serpherd_core.runtime import clock
from serpherd_core.stores.batches import Batches
from serpherd_core.stores.event_log import Change, EventLog
from serpherd_core.stores.pools import PoolStore
from serpherd_core.stores.servers import ServerStore
from serpherd_core.stores.task_lists import TaskFilter, TaskLists
from serpherd_core.stores.usage import UsageStore
from serpherd_ingest.accounts.credentials import Account
from serpherd_ingest.paging import page_of
from serpherd_ingest.responses import or_404
from serpherd_ingest.tasks.wait_reasons import lane_reason, own_reason

EXPORT_PAGE = 250


@dataclass
class TaskService:
    _events: EventLog
    _pools: PoolStore
    _lists: TaskLists
    batches: Batches
    _usage: UsageStore
    _servers: ServerStore

    async def get(self, owner: int, task_id: str) -> Task:
        task = (await self._events.load([task_id])).get(task_id) if ids.is_id(task_id) else None
        return or_404(task if task and task.request.owner == owner else None, "task")

    async def batch_member(self, owner: int, batch_id: str) -> Task:
        """The batch's first task, as it was created."""
        is_id = ids.is_id(batch_id) and batch_id == ids.batch_of(batch_id)
        tasks = fold(await self._events.entries.first_of_batch(batch_id) if is_id else ()).values()
        return or_404(next((task for task in tasks if task.request.owner == owner), None), "batch")

    async def views(self, tasks: Collection[Task]) -> list[TaskView]:
        """With the reason why each queued one waits."""
        now = clock.now()
        in_lane = any(task.is_queued and not own_reason(task, now) for task in tasks)
        fleet = await self._servers.fleet(now) if in_lane else Fleet()
        of_lane = cache(partial(lane_reason, fleet=fleet))
        return [
            task_view(task, own_reason(task, now) or of_lane(task.lane) if task.is_queued else None)
            for task in tasks
        ]

    async def page(
        self, wanted: TaskFilter, after: str | None, limit: int, oldest_first: bool = False
    ) -> tuple[list[Task], str | None]:
        found = await self._lists.ids(wanted, after, limit + 1, oldest_first)
        task_ids, cursor = page_of(found, limit, str)
        loaded = await self._events.load(task_ids)
        tasks = (loaded[each] for each in task_ids if each in loaded)
        return [task for task in tasks if wanted.state in (None, task.state)], cursor

    async def batch_pages(self, member: Task) -> AsyncIterator[list[Task]]:
        wanted, cursor = TaskFilter(member.request.owner, batch_id=ids.batch_of(member.id)), None
        while True:
            tasks, cursor = await self.page(wanted, cursor, EXPORT_PAGE, oldest_first=True)
            yield tasks
            if not cursor:
                return

    async def history(self, task: Task) -> list[models.TaskEvent]:
        entries = await self._events.entries.of_tasks([task.id])
        return [event_view(event, entry.at) for entry in entries for event in entry.events]

    async def apply(self, rule: Rule, task: Task) -> Change:
        return or_404((await self._events.apply(rule, [task.id])).get(task.id), "task")

    async def cancel_batch(self, member: Task) -> models.Batch:
        while task_ids := await self._pools.unfinished_ids(batch_id=ids.batch_of(member.id)):
            await self._events.apply(lifecycle.cancel, task_ids)
        return await self.batches.of(member)

    async def overview(self, caller: Account, minutes: int) -> models.Overview:
        pools, owner = self._pools, None if caller.is_admin else caller.id
        pooled = await (pools.size() if owner is None else pools.count(owner))
        running, settling = (
            await pools.count(owner, "running"),
            await pools.count(owner, "settling"),
        )
        oldest, its_owner = await pools.oldest(owner) or (None, None)
        since = clock.now().replace(second=0, microsecond=0) - timedelta(minutes=minutes - 1)
        return models.Overview(
            queued=max(0, pooled - running - settling),
            running=running,
            oldest_task_id=oldest if its_owner == caller.id else None,
            oldest_created_at=ids.created_at(oldest) if oldest else None,
            minutes=minutes,
            by_minute=await self._usage.totals(owner, since, "minute"),
            by_engine=await self._usage.totals(owner, since, "engine"),
        )
