"""The batch that each `Idempotency-Key` made, kept for a day."""

from serpherd_core.runtime import clock
from serpherd_core.stores import mongo as m

INDEXES = {"idempotency_keys": [m.index("created_at", expireAfterSeconds=86_400)]}


class IdempotencyStore:
    def __init__(self, mongo: m.Mongo) -> None:
        self._keys = mongo.database.idempotency_keys

    async def add(self, key: str, request: str, batch_id: str, session: m.Session) -> None:
        record = {"_id": key, "request": request, "batch_id": batch_id, "created_at": clock.now()}
        await self._keys.insert_one(record, session=session)

    async def get(self, key: str) -> tuple[str, str] | None:
        """The digest of the request that used the key, and its batch."""
        record = await self._keys.find_one({"_id": key})
        return (record["request"], record["batch_id"]) if record else None
