"""The batch that each `Idempotency-Key` made, kept for a day."""

from collections.abc import Sequence
from typing import NamedTuple

from pymongo.errors import OperationFailure

from serpherd_core.runtime import clock
from serpherd_core.runtime.outages import is_outage
from serpherd_core.stores import DuplicateError
from serpherd_core.stores import mongo as m

INDEXES = {"idempotency_keys": [m.index("created_at", expireAfterSeconds=86_400)]}
WRITE_CONFLICT = 112


class Claim(NamedTuple):
    key: str
    request: str  # a digest
    batch_id: str


def _record(claim: Claim) -> m.Document:
    about = {"request": claim.request, "batch_id": claim.batch_id}
    return {"_id": claim.key, **about, "created_at": clock.now()}


class IdempotencyStore:
    def __init__(self, mongo: m.Mongo) -> None:
        self._keys = mongo.database.idempotency_keys

    async def add(self, claims: Sequence[Claim], session: m.Session) -> None:
        """If another transaction holds a key, this one is run again until that has ended."""
        for claim in claims:
            await self._keys.insert_one(_record(claim), session=session)

    async def add_at_once(self, claims: Sequence[Claim], session: m.Session) -> None:
        """Raises `DuplicateError` if any key is taken or held, since its holder may be frozen."""
        try:
            await self._keys.insert_many(map(_record, claims), session=session)
        except OperationFailure as error:
            if error.code != WRITE_CONFLICT and is_outage(error):
                raise
            raise DuplicateError from None

    async def get(self, key: str) -> Claim | None:
        record = await self._keys.find_one({"_id": key})
        return Claim(key, record["request"], record["batch_id"]) if record else None
