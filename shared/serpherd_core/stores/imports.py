"""What each recent import did, so that it can be undone. Trackers name the one that made them."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

from bson import ObjectId
from msgspec import Struct

from serpherd_core.stores import mongo as m

KEPT_DAYS = 30
EXPIRY = m.index("created_at", expireAfterSeconds=KEPT_DAYS * 86_400)
INDEXES = {
    "imports": [m.index("owner", "_id"), EXPIRY],
    "import_edits": [m.index("import_id"), EXPIRY],
}


class Import(Struct, frozen=True):
    id: str
    owner: int
    kind: str
    project_id: str | None
    created_at: datetime
    created: int = 0
    updated: int = 0
    checks: int = 0


class Edit(Struct, frozen=True):
    """The settings that an import changed in a tracker. Both are empty if it only added checks."""

    tracker: str
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}


class ImportStore:
    def __init__(self, mongo: m.Mongo) -> None:
        self._imports, self._edits = mongo.database.imports, mongo.database.import_edits

    async def save(self, record: Import) -> None:
        await self._imports.replace_one({"_id": ObjectId(record.id)}, m.encode(record), upsert=True)

    async def add_edits(self, record: Import, edits: Sequence[Edit]) -> None:
        about = {"import_id": record.id, "created_at": record.created_at}
        await m.insert_new(self._edits, [m.encode(edit) | about for edit in edits])

    async def get(self, import_id: str) -> Import | None:
        found = await self._imports.find_one({"_id": ObjectId(import_id)})
        return m.decode(found, Import) if found else None

    async def latest(self, owner: int, kind: str, project_id: str | None) -> list[Import]:
        query = m.given(owner=owner, kind=kind, project_id=project_id)
        found = await m.find(self._imports, query, sort=[("_id", -1)], limit=100)
        return [m.decode(each, Import) for each in found]

    async def edits(self, import_id: str) -> AsyncIterator[list[Edit]]:
        async for documents in m.pages(self._edits, {"import_id": import_id}, 200):
            yield [m.decode(each, Edit) for each in documents]

    async def remove(self, import_id: str) -> None:
        await self._imports.delete_one({"_id": ObjectId(import_id)})
        await self._edits.delete_many({"import_id": import_id})
