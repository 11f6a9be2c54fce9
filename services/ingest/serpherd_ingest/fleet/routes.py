"""The admin's routes for servers and engines. Dispatchers see a change within a second."""

from collections.abc import Sequence

from sqlalchemy.dialects.mysql import insert

from serpherd import clock, models
from serpherd.rules.fleet import PRIORITY_WEIGHT, STANDARD_WEIGHT
from serpherd.rules.queries import ANCHOR_TEXT
from serpherd.signing import new_secret
from serpherd.stores import fleet
from serpherd.stores.mysql import Row
from serpherd.stores.tables import engines, servers
from serpherd.web.problems import not_found
from serpherd_ingest.access import Stores, router
from serpherd_ingest.fields import check_engines
from serpherd_ingest.fleet.schemas import EngineChange, NewServer, ServerChange
from serpherd_ingest.paging import RowId, Rows, page_of_rows
from serpherd_ingest.rows import add_row, change, change_row, one_row, shown

routes = router("fleet", admin=True)


def _engines(stores: Stores) -> tuple[str, ...]:
    return (*stores.settings.engines, ANCHOR_TEXT)


async def _shown(stores: Stores, rows: Sequence[Row]) -> list[models.Server]:
    recent = (await fleet.read(stores.mysql, clock.now())).counters.recent
    return [
        shown(
            models.Server,
            row,
            is_active=bool(row.is_active),
            is_priority=bool(row.is_priority),
            limit_process=row.limit_process or 0,
            current_process=row.current_process or 0,
            weight=PRIORITY_WEIGHT if row.is_priority else STANDARD_WEIGHT,
            share=recent.get(row.id, 0) / (sum(recent.values()) or 1),
            health="no_secret" if not row.secret else "down" if row.down_since else "up",
        )
        for row in rows
    ]


async def _with_secret(stores: Stores, server_id: int, secret: str) -> models.ServerWithSecret:
    return models.ServerWithSecret(**dict(await get_server(server_id, stores)), secret=secret)


@routes.post("/servers", status_code=201)
async def create_server(form: NewServer, stores: Stores) -> models.ServerWithSecret:
    """Register a worker. Its `secret`, which signs each task sent to it, is shown only now."""
    check_engines("serves", form.serves or (), _engines(stores))
    secret = form.secret or new_secret()
    values = form.model_dump() | {"name": form.name or form.ip, "current_process": 0}
    server_id = await add_row(stores.mysql, servers, values | {"secret": stores.vault.seal(secret)})
    return await _with_secret(stores, server_id, secret)


@routes.get("/servers")
async def list_servers(paging: Rows, stores: Stores) -> models.Page[models.Server]:
    rows, cursor = await page_of_rows(stores.mysql, servers, paging)
    return models.Page(items=await _shown(stores, rows), next_cursor=cursor)


@routes.get("/servers/{server_id}")
async def get_server(server_id: RowId, stores: Stores) -> models.Server:
    return (await _shown(stores, [await one_row(stores.mysql, servers, server_id, "server")]))[0]


@routes.patch("/servers/{server_id}")
async def change_server(server_id: RowId, form: ServerChange, stores: Stores) -> models.Server:
    """Lowering the limit or deactivating drains the server: tasks it holds run to their end."""
    check_engines("serves", form.serves or (), _engines(stores))
    values = form.model_dump(exclude_unset=True)
    await change_row(stores.mysql, change(servers, server_id, values), "server")
    return await get_server(server_id, stores)


@routes.delete("/servers/{server_id}", status_code=204)
async def delete_server(server_id: RowId, stores: Stores) -> None:
    """Tasks that it holds run to their end."""
    values = {"deleted_at": clock.now(), "secret": None}
    await change_row(stores.mysql, change(servers, server_id, values), "server")


@routes.post("/servers/{server_id}/secret")
async def replace_secret(server_id: RowId, stores: Stores) -> models.ServerWithSecret:
    """Give the server a new secret. The old one stops being used at once."""
    values = {"secret": stores.vault.seal(secret := new_secret())}
    await change_row(stores.mysql, change(servers, server_id, values), "server")
    return await _with_secret(stores, server_id, secret)


@routes.get("/engines")
async def list_engines(stores: Stores) -> models.Page[models.Engine]:
    limits = (await fleet.read(stores.mysql, clock.now())).per_minute
    items = [models.Engine(name=name, per_minute=limits.get(name)) for name in _engines(stores)]
    return models.Page(items=items)


@routes.patch("/engines/{name}")
async def limit_engine(name: str, form: EngineChange, stores: Stores) -> models.Engine:
    """Limit how many of this engine's tasks start each minute, over the whole fleet."""
    if (name := name.lower()) not in _engines(stores):
        raise not_found("engine")
    row = insert(engines).values(name=name, per_minute=form.per_minute)
    await stores.mysql.write(row.on_duplicate_key_update(per_minute=form.per_minute))
    return models.Engine(name=name, per_minute=form.per_minute)
