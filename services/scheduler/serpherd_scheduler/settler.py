"""Records what a finished task owes its batch and its tracker, and lets it leave its pool."""

from collections.abc import Sequence

from serpherd import clock, ids
from serpherd.rules import lifecycle
from serpherd.rules.task import Task
from serpherd.stores import finished
from serpherd.stores.backbone import Backbone
from serpherd.stores.notices import Notice
from serpherd_scheduler.tracking.recorder import record_checks

PAGE = 500


async def settle(stores: Backbone) -> bool:
    """Every step can be repeated, so a crash or a second scheduler does no harm."""
    due = await stores.log.pools.due("settling", clock.now(), PAGE)
    tasks = await stores.log.load(due)
    await record_checks(stores, tasks.values())
    await complete_batches(stores, list(tasks.values()))
    await stores.log.commit(((task_id, lifecycle.settle) for task_id in due), known=tasks)
    return len(due) >= PAGE


async def complete_batches(stores: Backbone, tasks: Sequence[Task]) -> None:
    """A task is counted before it is settled, so the last of a batch finds the batch complete."""
    notices = []
    watched = {ids.batch_of(t.id): t for t in tasks if t.request.options.batch_webhook_url}
    for batch_id, task in watched.items():
        batch = await finished.batch_view(stores.mongo, task)
        if batch["finished"] and (url := task.request.options.batch_webhook_url):
            owner, now = task.request.owner, clock.now()
            notices.append(Notice.new(batch_id, owner, url, "batch.completed", batch, now))
    if notices:
        await stores.mongo.transaction(lambda session: stores.notices.add(notices, session))
