"""Giving workers their proxies, a batch at a time. Each lease's proxy is noted in the log."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from serpherd import clock
from serpherd.batching import Batcher
from serpherd.outages import OutageError
from serpherd.rules import lifecycle
from serpherd.rules.events import ProxyDenied, ProxyIssued
from serpherd.rules.queries import site_of
from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone
from serpherd_callbacks.proxies import Choice, Proxies, Proxy, Wish

OUTAGE_SECONDS = 5


class Denied(NamedTuple):
    until: datetime
    why: str


class LeaseEnded:
    pass


Grant = Proxy | Denied | LeaseEnded | None  # None if no proxies are configured


class Handout:
    def __init__(self, stores: Backbone, proxies: Proxies) -> None:
        self._stores = stores
        self._proxies = proxies
        self._batcher = Batcher(self._grant)

    async def ask(self, task_id: str, lease_id: str) -> Grant:
        self._stores.mongo.require()
        return await self._batcher.submit((task_id, lease_id))

    async def _grant(self, asked: Sequence[tuple[str, str]]) -> list[Grant]:
        tasks, now = await self._stores.log.load(task_id for task_id, _ in asked), clock.now()
        running: dict[str, Task] = {}
        wishes = []
        for task_id, lease_id in set(asked):
            task = tasks.get(task_id)
            if task and (lease := task.holds(lease_id)) and now <= lease.deadline:
                running[lease_id] = task
                wishes.append(Wish(site_of(task.request.query), lease.proxy_id, task.last_proxy))

        choices: Sequence[Choice]
        try:
            choices, why = await self._proxies.choose(wishes), "Every proxy is resting."
        except OutageError as error:
            choices, why = [clock.after(now, OUTAGE_SECONDS)] * len(wishes), f"{error}."

        grants: dict[str, Grant] = {}
        notes: list[tuple[str, ProxyIssued | ProxyDenied]] = []
        for (lease_id, task), wish, choice in zip(running.items(), wishes, choices, strict=True):
            if isinstance(choice, datetime):
                grants[lease_id] = Denied(choice, why)
                notes.append((task.id, ProxyDenied(lease_id, choice)))
            else:
                grants[lease_id] = choice.proxy if choice else None
                if choice and choice.id != wish.held:
                    notes.append((task.id, ProxyIssued(lease_id, choice.id)))
        commands = ((each, partial(lifecycle.note_proxy, event=event)) for each, event in notes)
        await self._stores.log.commit(commands, known=tasks)
        return [grants.get(lease_id, LeaseEnded()) for _, lease_id in asked]
