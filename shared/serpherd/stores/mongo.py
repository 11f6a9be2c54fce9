"""The connection to MongoDB, and its collections. Only this module imports Motor."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

from bson import ObjectId
from motor.motor_asyncio import (
    AsyncIOMotorClient,
    AsyncIOMotorClientSession,
    AsyncIOMotorCollection,
)
from pymongo import WriteConcern
from pymongo.errors import BulkWriteError

from serpherd import ids
from serpherd.outages import OutageError
from serpherd.rules.queries import Kind

T = TypeVar("T")
Document = dict[str, Any]
Collection = AsyncIOMotorCollection[Document]
Session = AsyncIOMotorClientSession

DUPLICATE_KEY = 11000
# Losing such a write is the same as dying just before it, which the sweep repairs.
REPAIRABLE = WriteConcern(w=1, j=False)


class Mongo:
    def __init__(self, url: str) -> None:
        self.client: AsyncIOMotorClient[Document] = AsyncIOMotorClient(
            url,
            w="majority",
            journal=True,
            tz_aware=True,
            serverSelectionTimeoutMS=1500,
            connectTimeoutMS=3000,
            socketTimeoutMS=60_000,
            heartbeatFrequencyMS=2000,
        )
        self.database = db = self.client.get_default_database()

        # The truth
        self.events = db.events
        self.notices = db.notices
        self.keywords = db.keywords
        self.anchors = db.anchors
        self.checks = db.checks
        self.idempotency_keys = db.idempotency_keys
        self.parked = db.parked
        self.meta = db.meta

        # Projections, which `serpherd replay` rebuilds
        self.pools: dict[Kind, Collection] = {
            "keyword": db.get_collection("keyword_pool_tasks", write_concern=REPAIRABLE),
            "anchor_text": db.get_collection("anchor_text_tasks", write_concern=REPAIRABLE),
        }
        self.finished = db.finished_tasks
        self.deliveries = db.deliveries
        self.standings = db.standings
        self.usage = db.usage

    @property
    def projections(self) -> list[Collection]:
        return [*self.pools.values(), self.finished, self.deliveries, self.standings, self.usage]

    def require(self) -> None:
        """Fail at once while MongoDB is known to be down, rather than queue up to find out."""
        if not self.client.delegate.topology_description.has_writable_server():
            raise OutageError("MongoDB is unavailable")

    async def ping(self) -> None:
        await self.meta.find_one()

    async def transaction(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """Run `work` all or nothing. It is run again if it collides with another transaction."""

        async def attempt(session: Session) -> T:
            self.require()  # the driver alone would keep trying for two minutes
            return await work(session)

        async with await self.client.start_session() as session:
            result: T = await session.with_transaction(attempt)
            return result


def among(some_ids: Iterable[str]) -> Document:
    return {"$in": [ObjectId(each) for each in some_ids]}


def in_batch(batch_id: str) -> Document:
    first, last = ids.batch_bounds(batch_id)
    return {"$gte": ObjectId(first), "$lte": ObjectId(last)}


async def find(collection: Collection, query: Document, **options: Any) -> list[Document]:
    """Every match, in one round trip if they fit: the default first batch is only 101."""
    cursor = collection.find(query, batch_size=100_000, **options)
    return await cursor.to_list(None)


async def aggregate(collection: Collection, *pipeline: Document) -> list[Document]:
    return await collection.aggregate(list(pipeline)).to_list(None)


async def insert_new(collection: Collection, documents: Sequence[Document]) -> set[int]:
    """Insert what is not there yet, and give the positions of the documents that were."""
    if not documents:
        return set()
    try:
        await collection.insert_many(documents, ordered=False)
    except BulkWriteError as error:
        return duplicates_in(error)
    return set()


def duplicates_in(error: BulkWriteError) -> set[int]:
    """The positions of the writes that met a unique index. Anything else is raised again."""
    problems = error.details["writeErrors"]
    if error.details.get("writeConcernErrors") or any(p["code"] != DUPLICATE_KEY for p in problems):
        raise error
    return {problem["index"] for problem in problems}
