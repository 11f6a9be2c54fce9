"""A last look before a task takes a slot: it may not need one any more."""

import asyncio
from collections.abc import Sequence
from functools import partial

from serpherd import clock
from serpherd.rules import lifecycle
from serpherd.rules.lifecycle import Rule
from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone
from serpherd_dispatcher.backlog import Head


async def screen(stores: Backbone, heads: Sequence[Head]) -> list[Task]:
    """The tasks that still need a worker, in order. The others leave their lanes."""
    if not heads:
        return []
    begun = {"began_at": {"$type": "date"}}
    tasks, twins = await asyncio.gather(
        stores.log.load(head.task_id for head in heads),
        stores.log.pools.twins(((head.identity, head.lane) for head in heads), begun),
    )
    # After the pools: a leader that has left its pool filled the cache before it did.
    answers = await stores.cache.look_up(list(tasks.values()))
    twins.sort(key=lambda twin: twin["began_at"])
    leaders = {twin["identity"]: twin for twin in twins if twin["stage"] != "settling"}

    now = clock.now()
    needy: list[Task] = []
    diverted: list[tuple[str, Rule]] = []
    for task_id, identity, _ in heads:
        rules: list[Rule] = [lifecycle.time_out]
        if answer := answers.get(task_id):
            rules.append(partial(lifecycle.look_up, answer=answer))
        if twin := leaders.get(identity):
            rules.append(
                partial(lifecycle.join, leader=str(twin["_id"]), began_at=twin["began_at"])
            )
        task = tasks.get(task_id)
        if task and lifecycle.is_ready(task, now) and not any(rule(task, now) for rule in rules):
            needy.append(task)
        else:  # even with nothing to decide, committing mends a stale pool document
            diverted += [(task_id, rule) for rule in rules]
    await stores.log.commit(diverted, known=tasks)
    return needy
