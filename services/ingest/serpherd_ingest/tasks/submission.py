"""Accepts a request's tasks: once for each idempotency key, and within the user's quota."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial

import msgspec

from serpherd_core.domain import ids
from serpherd_core.domain.tasks.events import Options
from serpherd_core.domain.tasks.lifecycle import as_retries, new_tasks, note_retry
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
        async with self._turn(caller, len(queries)):
            tasks = self._new(caller, queries, options)
            return await self._store(caller, tasks, key, (queries, options))

    async def retry(
        self, caller: Account, old: Sequence[Task], options: Options, key: str | None, of: object
    ) -> list[Task]:
        """Run tasks again, and link old and new. `of` tells this request from others."""
        async with self._turn(caller, len(old)):
            new = self._new(caller, [task.request.query for task in old], options)
            tasks = await self._store(caller, as_retries(new, old), key, of)
            await self._events.commit(
                (task.request.retry_of, partial(note_retry, by=task.id))
                for task in tasks
                if task.request.retry_of
            )
        return tasks

    def _turn(self, caller: Account, tasks: int) -> AbstractAsyncContextManager[object]:
        """Large requests take turns, or a few would take all memory and every connection."""
        return self._memory.holding(caller.id, tasks * TASK_BYTES if tasks > SMALL_REQUEST else 0)

    def _new(self, caller: Account, queries: Sequence[Query], options: Options) -> list[Task]:
        return new_tasks(caller.id, queries, options, clock.now(), self._settings.queue_seconds)

    async def _store(
        self, caller: Account, tasks: list[Task], key: str | None, asked: object
    ) -> list[Task]:
        """Gives the tasks, or those that an earlier request with this key made."""
        claim_key = None
        if key is not None:
            own_key = f"{caller.id}/{key}"
            request = hashlib.sha256(msgspec.json.encode(asked)).hexdigest()
            if (earlier := await self._earlier(own_key, request)) or not tasks:
                return earlier or []
            claim_key = partial(self._idempotency.add, own_key, request, ids.batch_of(tasks[0].id))
        await self._quotas.check_room(caller, len(tasks))
        try:
            await self._events.create(tasks, first=claim_key)
        except DuplicateError:  # the same request, at the same time
            return await self._store(caller, tasks, key, asked)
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
