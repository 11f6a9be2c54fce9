"""Records what a finished task owes its batch and its tracker, and lets it leave its pool."""

from collections.abc import Sequence

import structlog

from serpherd import clock, ids
from serpherd.outages import is_outage
from serpherd.rules import lifecycle
from serpherd.rules.task import Task
from serpherd.stores import finished
from serpherd.stores.backbone import Backbone
from serpherd.stores.notices import Notice
from serpherd_scheduler.tracking.recorder import record_checks

log = structlog.get_logger()

PAGE = 500
RETRY_SECONDS = 60


async def settle(stores: Backbone) -> bool:
    """Every step can be repeated, so a crash or a second scheduler does no harm."""
    due = await stores.log.pools.due("settling", clock.now(), PAGE)
    await _settle(stores, due)
    return len(due) >= PAGE


async def _settle(stores: Backbone, task_ids: Sequence[str]) -> None:
    """A task that cannot be settled steps aside, so that it holds up no other."""
    try:
        tasks = await stores.log.load(task_ids)
        await record_checks(stores, tasks.values())
        await complete_batches(stores, list(tasks.values()))
        await stores.log.commit(((each, lifecycle.settle) for each in task_ids), known=tasks)
    except Exception as error:
        if is_outage(error):
            raise
        if len(task_ids) == 1:
            log.exception("a task could not be settled", task_id=task_ids[0])
            await stores.log.pools.postpone(task_ids[0], clock.after(clock.now(), RETRY_SECONDS))
        else:
            for task_id in task_ids:
                await _settle(stores, [task_id])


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
