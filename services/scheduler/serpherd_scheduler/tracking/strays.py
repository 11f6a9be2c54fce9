"""Getting past the transaction of a process that was killed in the middle of it.

MongoDB keeps such a transaction's locks for a minute or more, which would cost a tracker a period.
Ending one is always safe: if its owner is alive after all, it starts again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from pymongo.errors import PyMongoError

from serpherd.stores.mongo import Document, Mongo, Session

log = structlog.get_logger()
T = TypeVar("T")

PATIENCE_SECONDS = 3


async def insistently(mongo: Mongo, work: Callable[[Session], Awaitable[T]]) -> T:
    """`mongo.transaction(work)`. While that is held up, transactions that stand still are ended."""
    watch = asyncio.create_task(_end_strays(mongo))
    try:
        return await mongo.transaction(work)
    finally:
        watch.cancel()


async def _end_strays(mongo: Mongo) -> None:
    admin = mongo.client.admin
    idle_transactions: list[Document] = [
        {"$currentOp": {"idleSessions": True}},  # only this database user's
        {"$match": {"type": "idleSession", "transaction": {"$exists": True}}},
        {"$project": {"id": "$lsid.id", "worked": "$transaction.timeActiveMicros"}},
    ]
    before: list[Document] = []
    while True:
        await asyncio.sleep(PATIENCE_SECONDS)
        try:
            idle = await admin.aggregate(idle_transactions).to_list(None)
            if strays := [{"id": each["id"]} for each in idle if each in before]:
                await admin.command("killSessions", strays)
                log.warning("ended abandoned transactions", count=len(strays))
        except PyMongoError as error:
            log.warning("cannot look for abandoned transactions", reason=type(error).__name__)
            return
        before = idle
