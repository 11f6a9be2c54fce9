"""Making the stores ready: MySQL's tables, MongoDB's indexes, and the checks at each start."""

from functools import partial
from typing import Any

from pymongo import IndexModel
from pymongo.errors import OperationFailure
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from serpherd.outages import OutageError, patiently
from serpherd.settings import Settings, SettingsError
from serpherd.stores.mongo import Document, Mongo
from serpherd.stores.mysql import MySQL, error_code
from serpherd.stores.tables import proxies, servers
from serpherd.vault import Vault

VERSION = 1  # of both stores' schemas, and the name of the latest Alembic revision
NO_SUCH_TABLE = 1146


def _index(*fields: str, where: Document | None = None, **options: Any) -> IndexModel:
    partial_on = {"partialFilterExpression": where} if where else {}
    return IndexModel([(field, 1) for field in fields], **partial_on, **options)


TAGGED = _index("tags", "_id", where={"tags": {"$exists": True}})
POOL = [
    _index("stage", "due"),
    _index("stage", "lane", "_id", where={"stage": "ready"}),
    _index("identity"),
    _index("owner", "_id"),
    TAGGED,
]
TRACKERS = [
    _index("owner", "identity", unique=True),
    _index("owner", "_id"),
    _index("status", "next_run_at"),
]
INDEXES = {
    "events": [_index("task", "seq", unique=True)],
    "keyword_pool_tasks": POOL,
    "anchor_text_tasks": POOL,
    "finished_tasks": [
        _index("owner", "_id"),
        _index("owner", "state", "_id", where={"state": {"$in": ["failed", "cancelled"]}}),
        _index("finished_at"),
        TAGGED,
    ],
    "deliveries": [_index("receiver", "due")],
    "notices": [_index("deliver_at", "created_at")],
    "idempotency_keys": [_index("created_at", expireAfterSeconds=86_400)],
    "usage": [_index("owner", "minute"), _index("minute")],
    "keywords": TRACKERS,
    "anchors": TRACKERS,
    "checks": [_index("tracker", "checked_at", "_id")],
}


async def create_indexes(mongo: Mongo) -> None:
    for name, indexes in INDEXES.items():
        await mongo.database[name].create_indexes(indexes)


def _upgrade_tables(connection: Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", "serpherd:migrations")
    command.upgrade(alembic, "head")


async def _mysql_version(mysql: MySQL) -> int:
    try:
        rows = await mysql.read(text("SELECT version_num FROM serpherd_version"))
    except DBAPIError as error:
        if error_code(error) != NO_SUCH_TABLE:
            raise
        return 0
    return int(rows[0][0]) if rows else 0


async def _prepare(mongo: Mongo, mysql: MySQL, key: str, migrate: bool, new_key: bool) -> None:
    this = {"_id": "schema"}
    record = await mongo.meta.find_one(this) or {"version": 0}
    versions = {record["version"]}
    try:
        versions.add(await _mysql_version(mysql))
    except OutageError:
        if versions != {VERSION}:  # else start without MySQL: much works while it is down
            raise
    if max(versions) > VERSION:
        raise SettingsError(f"The stores are at schema {max(versions)}: use a newer Serpherd.")
    rekey = record.get("key", key) != key
    if rekey and not new_key:
        raise SettingsError(
            "SERPHERD_SECRET_KEY is not the key that these stores were set up with. Put that key "
            "back, or run `serpherd migrate --new-key` to give up every secret made with it."
        )
    if versions == {VERSION} and not rekey:
        return
    if not migrate:
        raise SettingsError(
            f"The stores are at schema {min(versions)}, and this Serpherd needs {VERSION}. "
            "Run `serpherd migrate`, or set AUTO_MIGRATE_DATABASE=true."
        )
    async with mysql.exclusively() as connection:
        await connection.run_sync(_upgrade_tables)
        if rekey:
            await connection.execute(servers.update().values(secret=None))
            sealed = proxies.update().where(proxies.c.password.is_not(None))
            await connection.execute(sealed.values(password=None, is_active=False))
        await connection.commit()
        await create_indexes(mongo)
        await mongo.meta.replace_one(this, {"version": VERSION, "key": key}, upsert=True)


async def prepare(
    settings: Settings, *, migrate: bool, new_key: bool = False, wait: bool = True
) -> None:
    """Migrate the stores, or check that they need no migration. `wait` sits out an outage."""
    mongo, mysql = Mongo(settings.mongo_url), MySQL(settings.mysql_url)
    key = Vault(settings.secret_key).key_for("fingerprint").hex()
    try:
        attempt = partial(_prepare, mongo, mysql, key, migrate, new_key)
        await (patiently(attempt) if wait else attempt())
    except DBAPIError as error:
        raise SettingsError(f"SERPHERD_MYSQL_URL: MySQL said {error.orig}") from None
    except OperationFailure as error:
        reason = (error.details or {}).get("errmsg")
        raise SettingsError(f"SERPHERD_MONGO_URL: MongoDB said {reason}") from None
    finally:
        await mysql.close()
        mongo.client.close()
