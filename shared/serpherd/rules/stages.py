"""Where a task stands in its pool, and when someone should look at it next.

| Stage    | Waits for                       | Once due                          |
|----------|---------------------------------|-----------------------------------|
| new      | cache_gate                      | the sweep announces it again      |
| ready    | a slot, in its lane             | the sweep fails it                |
| backoff  | its next attempt                | the stager puts it in its lane    |
| sharing  | its leader                      | the sweep announces it again      |
| running  | its worker                      | the reaper ends its lease         |
| settling | its batch count and history row | the settler records them          |
"""

from datetime import datetime
from typing import Literal, NamedTuple

from serpherd.clock import after
from serpherd.rules.task import Task

Stage = Literal["new", "ready", "backoff", "sharing", "running", "settling"]


class Place(NamedTuple):
    stage: Stage
    due: datetime


def has_left(task: Task) -> bool:
    return task.is_finished and not task.owes_settling


def place(task: Task, now: datetime, patience: float) -> Place | None:
    """None once the task has left its pool. `patience` is how long a message may take."""
    if task.is_finished:
        return Place("settling", now) if task.owes_settling else None
    if task.lease:
        return Place("running", task.lease.deadline)
    expires_at = task.request.expires_at
    if task.phase == "ready":
        if task.not_before and task.not_before > now:
            return Place("backoff", min(task.not_before, expires_at))
        return Place("ready", expires_at)
    stage: Stage = "new" if task.phase == "new" else "sharing"
    return Place(stage, min(after(now, patience), expires_at))
