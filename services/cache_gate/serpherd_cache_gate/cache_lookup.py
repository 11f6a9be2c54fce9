"""Answers each new task from the cache if it can be, and sends it to its lane if not."""

from collections.abc import Sequence
from functools import partial

from serpherd_core.domain.tasks import lifecycle
from serpherd_core.domain.tasks.events import Announcement, TaskCreated
from serpherd_core.domain.tasks.task import Task
from serpherd_core.stores.cache import Cache
from serpherd_core.stores.event_log import EventLog


async def look_up_new_tasks(events: EventLog, cache: Cache, news: Sequence[Announcement]) -> None:
    # The first event is the whole task. If the log has moved on, `commit` finds out.
    tasks = {
        each.task_id: Task(each.task_id, each.event, each.at)
        for each in news
        if isinstance(each.event, TaskCreated)
    }
    answers = await cache.look_up(list(tasks.values()))
    commands = ((each, partial(lifecycle.look_up, answer=answers.get(each))) for each in tasks)
    await events.commit(commands, known=tasks)
