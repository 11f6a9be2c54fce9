"""The admin's routes for proxies. No answer holds a password."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Query, Request
from sqlalchemy import func, select
from sqlalchemy.dialects.mysql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd import clock, models
from serpherd.stores.mysql import Row
from serpherd.stores.tables import proxies, proxy_sites
from serpherd.web.problems import not_found
from serpherd_ingest.access import Stores, router
from serpherd_ingest.paging import RowId, Rows, page_of_rows
from serpherd_ingest.proxies.lists import read_list
from serpherd_ingest.proxies.schemas import NewProxy, ProxyChange, Scheme
from serpherd_ingest.rows import add_row, change, change_row, one_row, shown
from serpherd_ingest.uploads import TAKES_A_FILE, decode_text, read_upload

routes = router("proxies", admin=True)

CLASH = "A proxy with this scheme, host, port and username exists already."
TALLIES = ("successes", "captchas", "errors")


def _columns(stores: Stores, values: dict[str, Any]) -> dict[str, Any]:
    if "username" in values:
        values["username"] = values["username"] or ""  # NULLs would slip past the unique index
    if "password" in values:
        values["password"] = stores.vault.seal(values["password"]) if values["password"] else None
    return values


async def _shown(stores: Stores, rows: Sequence[Row]) -> list[models.Proxy]:
    sites = proxy_sites.c
    theirs = sites.proxy_id.in_([row.id for row in rows])
    sums = select(sites.proxy_id, *(func.sum(sites[name]) for name in TALLIES)).where(theirs)
    tallies = {row[0]: row[1:] for row in await stores.mysql.read(sums.group_by(sites.proxy_id))}
    rests = await stores.mysql.read(
        proxy_sites.select().where(theirs, sites.rest_until > clock.now())
    )

    def one(row: Row) -> models.Proxy:
        counts = dict(zip(TALLIES, map(int, tallies.get(row.id, (0, 0, 0))), strict=True))
        uses = sum(counts.values())
        return shown(
            models.Proxy,
            row,
            **counts,
            username=row.username or None,
            has_password=bool(row.password),
            last_used_at=datetime.fromtimestamp(row.turn / 1e6, UTC) if row.turn else None,
            success_rate=counts["successes"] / uses if uses else None,
            captcha_rate=counts["captchas"] / uses if uses else None,
            resting=[
                {"site": r.site, "until": r.rest_until} for r in rests if r.proxy_id == row.id
            ],
        )

    return [one(row) for row in rows]


@routes.post("/proxies", status_code=201)
async def create_proxy(form: NewProxy, stores: Stores) -> models.Proxy:
    proxy_id = await add_row(stores.mysql, proxies, _columns(stores, form.model_dump()), CLASH)
    return await get_proxy(proxy_id, stores)


@routes.post("/proxies/import", openapi_extra=TAKES_A_FILE)
async def import_proxies(
    request: Request, stores: Stores, scheme: Annotated[Scheme, Query()] = "http"
) -> models.ProxyImport:
    """Add a list of proxies, all or none. One that exists already gets the list's password."""
    content = await read_upload(request)

    def read() -> list[dict[str, Any]]:
        listed = read_list(decode_text(content), scheme)
        distinct = {(p.scheme, p.host, p.port, p.username): p for p in listed}
        return [_columns(stores, proxy.model_dump()) for proxy in distinct.values()]

    rows = await asyncio.to_thread(read)
    upsert = insert(proxies)
    upsert = upsert.on_duplicate_key_update(
        password=upsert.inserted.password, updated_at=upsert.inserted.updated_at
    )
    count = select(func.count()).select_from(proxies)

    async def work(link: AsyncConnection) -> int:
        before = (await link.execute(count)).scalar_one()
        await link.execute(upsert, rows)
        return int((await link.execute(count)).scalar_one() - before)

    created = await stores.mysql.transaction(work)
    return models.ProxyImport(created=created, updated=len(rows) - created)


@routes.get("/proxies")
async def list_proxies(paging: Rows, stores: Stores) -> models.Page[models.Proxy]:
    rows, cursor = await page_of_rows(stores.mysql, proxies, paging)
    return models.Page(items=await _shown(stores, rows), next_cursor=cursor)


@routes.get("/proxies/{proxy_id}")
async def get_proxy(proxy_id: RowId, stores: Stores) -> models.Proxy:
    return (await _shown(stores, [await one_row(stores.mysql, proxies, proxy_id, "proxy")]))[0]


@routes.patch("/proxies/{proxy_id}")
async def change_proxy(proxy_id: RowId, form: ProxyChange, stores: Stores) -> models.Proxy:
    values = _columns(stores, form.model_dump(exclude_unset=True))
    await change_row(stores.mysql, change(proxies, proxy_id, values), "proxy", CLASH)
    return await get_proxy(proxy_id, stores)


@routes.delete("/proxies/{proxy_id}", status_code=204)
async def delete_proxy(proxy_id: RowId, stores: Stores) -> None:
    """The proxy, its password and its record are removed for good."""
    if not await stores.mysql.write(proxies.delete().where(proxies.c.id == proxy_id)):
        raise not_found("proxy")
    await stores.mysql.write(proxy_sites.delete().where(proxy_sites.c.proxy_id == proxy_id))
