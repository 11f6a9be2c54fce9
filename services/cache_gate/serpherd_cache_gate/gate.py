"""Skip-scan: a new task is answered from the cache if it can be, and sent to a lane if not."""

from collections.abc import Sequence
from functools import partial

from serpherd.rules import lifecycle
from serpherd.rules.events import Announcement, TaskCreated
from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone


async def admit(stores: Backbone, heard: Sequence[Announcement]) -> None:
    # The first event is the whole task. If the log has moved on, `commit` finds out.
    tasks = {
        each.task_id: Task(each.task_id, each.event, each.at)
        for each in heard
        if isinstance(each.event, TaskCreated)
    }
    answers = await stores.cache.look_up(list(tasks.values()))
    commands = ((each, partial(lifecycle.look_up, answer=answers.get(each))) for each in tasks)
    await stores.log.commit(commands, known=tasks)
