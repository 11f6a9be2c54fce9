"""Accepting a request's tasks: once for each idempotency key, and within the user's quota."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from typing import Annotated

import msgspec
from fastapi import Header, Query, Response
from pymongo.errors import DuplicateKeyError

from serpherd import clock, ids
from serpherd.rules import queries
from serpherd.rules.events import Options
from serpherd.rules.task import Task, fold
from serpherd.stores.mongo import Document, Session, in_batch
from serpherd.web.bodies import json_response
from serpherd.web.problems import ProblemError
from serpherd_ingest.access import Caller, Limits, Stores
from serpherd_ingest.tasks.reading import views


class Submitter:
    """A route's dependency: it reads `?wait` and `Idempotency-Key`."""

    def __init__(
        self, caller: Caller, stores: Stores, limits: Limits, wait: float, key: str | None
    ) -> None:
        self._caller = caller
        self._stores = stores
        self._limits = limits
        self._wait = wait
        self._key = key

    async def submit(self, asked: Sequence[queries.Query], options: Options) -> Response:
        tasks = await self.accept(asked, options)
        batch_id = ids.batch_of(tasks[0].id)
        if self._wait:
            await self._until_finished(batch_id, len(tasks))
            tasks = await self._load(batch_id) or tasks
        done = self._wait and all(task.is_finished for task in tasks)
        answer = {"batch_id": batch_id, "tasks": await views(self._stores, tasks)}
        return json_response(answer, 200 if done else 202)

    async def accept(self, asked: Sequence[queries.Query], options: Options) -> list[Task]:
        stores, now = self._stores, clock.now()
        tasks = stores.log.draft(self._caller.id, asked, options, now)
        if self._key is None:
            await self._limits.check_room(self._caller, len(tasks))
            await stores.log.create(tasks)
            return tasks

        record = {
            "_id": f"{self._caller.id}/{self._key}",
            "request": hashlib.sha256(msgspec.json.encode((asked, options))).hexdigest(),
            "batch_id": ids.batch_of(tasks[0].id),
            "created_at": now,
        }

        async def claim_key(session: Session) -> None:
            await stores.mongo.idempotency_keys.insert_one(record, session=session)

        if earlier := await self._earlier(record):
            return earlier
        await self._limits.check_room(self._caller, len(tasks))
        try:
            await stores.log.create(tasks, first=claim_key)
        except DuplicateKeyError:  # the same request, at the same time
            return await self.accept(asked, options)
        return tasks

    async def _earlier(self, record: Document) -> list[Task] | None:
        earlier = await self._stores.mongo.idempotency_keys.find_one({"_id": record["_id"]})
        if not earlier:
            return None
        if earlier["request"] != record["request"]:
            raise ProblemError(409, "Idempotency-Key: was used for a different request.")
        if not (tasks := await self._load(earlier["batch_id"])):
            raise ProblemError(409, "Idempotency-Key: its tasks have been purged.")
        return tasks

    async def _load(self, batch_id: str) -> list[Task]:
        return list(fold(await self._stores.log.entries(in_batch(batch_id))).values())

    async def _until_finished(self, batch_id: str, size: int) -> None:
        """Looks often at first and then less, so the answer is never much later than the tasks."""
        began = time.monotonic()
        while (waited := time.monotonic() - began) < self._wait:
            await asyncio.sleep(min(0.005 + waited / 10, 0.25, self._wait - waited))
            if (
                await self._stores.mongo.finished.count_documents({"_id": in_batch(batch_id)})
                >= size
            ):
                return


async def submitter(
    caller: Caller,
    stores: Stores,
    limits: Limits,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for the results.")] = 0,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Submitter:
    return Submitter(caller, stores, limits, wait, idempotency_key)
