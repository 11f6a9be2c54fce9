"""Rebuilds every projection from the event log. It appends nothing and publishes nothing.

Each write is guarded by the task's sequence number, so the services may keep running.
"""

from collections.abc import Collection

from serpherd_core.domain.tasks.lifecycle import Rule
from serpherd_core.runtime import clock
from serpherd_core.stores.all import Stores
from serpherd_core.stores.schema import create_indexes


async def replay(stores: Stores, rule: Rule | None = None) -> int:
    """Gives the number of tasks. A restore has a `rule` for each of them too."""
    await create_indexes(stores.mongo)
    count = 0
    async for task_ids in stores.entries.all_task_ids():
        count += await replay_tasks(stores, task_ids)
        if rule:
            await stores.events.apply(rule, task_ids)
    await stores.standings.rebuild_all()
    await stores.notices.restore_deliveries()
    await stores.usage.roll_up(clock.now(), again=True)
    return count


async def replay_tasks(stores: Stores, task_ids: Collection[str]) -> int:
    """A parked task whose log has been mended comes back."""
    tasks = await stores.events.load(task_ids)
    await stores.pools.restore(tasks.values(), clock.now())
    await stores.parked.remove(list(tasks))
    # This reads them again: one that ended or was purged meanwhile must not stay in its pool.
    return len(await stores.events.reproject(tasks))
