"""Rebuilds every projection from the event log. It appends nothing and publishes nothing.

Each write is guarded by the task's sequence number, so the services may keep running.
"""

from serpherd import clock
from serpherd.rules import lifecycle
from serpherd.stores import usage
from serpherd.stores.backbone import Backbone
from serpherd.stores.schema import create_indexes
from serpherd.tracking import standings
from serpherd_cli.repair.streams import all_tasks


async def replay(stores: Backbone) -> int:
    """Gives the number of tasks."""
    await create_indexes(stores.mongo)
    count = 0
    async for tasks in all_tasks(stores):
        await stores.log.pools.restore(tasks, clock.now())
        # Read again: a task that ended or was purged meanwhile must not stay in its pool.
        changes = await stores.log.apply(lifecycle.unchanged, (task.id for task in tasks))
        count += len(changes)
    await standings.rebuild_all(stores.mongo)
    await stores.notices.restore_deliveries()
    await usage.roll_up(stores.mongo, clock.now(), again=True)
    return count
