"""Accepts a request's tasks: once for each idempotency key, and within the user's quota."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from serpherd_core.domain import ids
from serpherd_core.domain.tasks.events import Options
from serpherd_core.domain.tasks.lifecycle import new_tasks
from serpherd_core.domain.tasks.queries import Query
from serpherd_core.domain.tasks.task import Task
from serpherd_core.runtime import clock
from serpherd_core.runtime.budget import SharedBudget
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores import DuplicateError
from serpherd_core.stores.event_log import EventLog
from serpherd_core.stores.finished import FinishedStore
from serpherd_core.stores.idempotency import IdempotencyStore
from serpherd_core.web.problems import ProblemError
from serpherd_ingest.accounts.credentials import Account
from serpherd_ingest.accounts.quotas import Quotas
from serpherd_ingest.tasks.schemas import TASK_LIMIT

TASK_BYTES = 3000  # about what storing one takes
REQUEST_BYTES = TASK_LIMIT * TASK_BYTES
SMALL_REQUEST = 100


@dataclass
class Submitter:
    _settings: Settings
    _events: EventLog
    _finished: FinishedStore
    _idempotency: IdempotencyStore
    _quotas: Quotas

    def __post_init__(self) -> None:
        self._memory = SharedBudget(2 * REQUEST_BYTES, REQUEST_BYTES)

    async def accept(
        self, caller: Account, queries: Sequence[Query], options: Options, key: str | None
    ) -> list[Task]:
        """Large requests take turns, or a few would take all memory and every connection."""
        size = len(queries) * TASK_BYTES if len(queries) > SMALL_REQUEST else 0
        async with self._memory.holding(caller.id, size):
            return await self._accept(caller, queries, options, key)

    async def _accept(
        self, caller: Account, queries: Sequence[Query], options: Options, key: str | None
    ) -> list[Task]:
        tasks = new_tasks(caller.id, queries, options, clock.now(), self._settings.queue_seconds)
        claim_key = None
        if key is not None:
            own_key, batch_id = f"{caller.id}/{key}", ids.batch_of(tasks[0].id)
            request = hashlib.sha256(msgspec.json.encode((queries, options))).hexdigest()
            if earlier := await self._earlier(own_key, request):
                return earlier
            claim_key = partial(self._idempotency.add, own_key, request, batch_id)
        await self._quotas.check_room(caller, len(tasks))
        try:
            await self._events.create(tasks, first=claim_key)
        except DuplicateError:  # the same request, at the same time
            return await self._accept(caller, queries, options, key)
        return tasks

    async def wait_for(self, tasks: list[Task], seconds: float) -> list[Task]:
        """The tasks once all have finished, or after `seconds`. It polls often at first."""
        began, batch_id = time.monotonic(), ids.batch_of(tasks[0].id)
        while (waited := time.monotonic() - began) < seconds:
            await asyncio.sleep(min(0.005 + waited / 10, 0.25, seconds - waited))
            if await self._finished.count(batch_id) >= len(tasks):
                break
        return await self._load(batch_id) or tasks

    async def _earlier(self, key: str, request: str) -> list[Task] | None:
        if not (earlier := await self._idempotency.get(key)):
            return None
        if earlier[0] != request:
            raise ProblemError(409, "Idempotency-Key: was used for a different request.")
        if not (tasks := await self._load(earlier[1])):
            raise ProblemError(409, "Idempotency-Key: its tasks have been purged.")
        return tasks

    async def _load(self, batch_id: str) -> list[Task]:
        return list(
            (await self._events.fold(await self._events.entries.of_batch(batch_id))).values()
        )
