"""The admin's routes for proxies."""

from typing import Annotated

from fastapi import Request

from serpherd.models import Page, Proxy, ProxyImport
from serpherd_ingest.dependencies import provided, router
from serpherd_ingest.files.uploads import TAKES_A_FILE, Encoding, read_upload
from serpherd_ingest.paging import RowId, Rows
from serpherd_ingest.proxies.schemas import NewProxy, ProxyChange, Scheme
from serpherd_ingest.proxies.service import ProxyService

routes = router("proxies", admin=True)
ROUTERS = [routes]

Proxies = Annotated[ProxyService, provided(ProxyService)]


@routes.post("/proxies", status_code=201)
async def create_proxy(form: NewProxy, proxies: Proxies) -> Proxy:
    return await proxies.add(form)


@routes.post("/proxies/import", openapi_extra=TAKES_A_FILE)
async def import_proxies(
    request: Request, proxies: Proxies, scheme: Scheme = "http", encoding: Encoding | None = None
) -> ProxyImport:
    """Add a list of proxies, all or none. One that exists already gets the list's password."""
    return await proxies.import_file(await read_upload(request), scheme, encoding)


@routes.get("/proxies")
async def list_proxies(paging: Rows, proxies: Proxies) -> Page[Proxy]:
    return await proxies.page(paging)


@routes.get("/proxies/{proxy_id}")
async def get_proxy(proxy_id: RowId, proxies: Proxies) -> Proxy:
    return await proxies.get(proxy_id)


@routes.patch("/proxies/{proxy_id}")
async def change_proxy(proxy_id: RowId, form: ProxyChange, proxies: Proxies) -> Proxy:
    return await proxies.change(proxy_id, form)


@routes.delete("/proxies/{proxy_id}", status_code=204)
async def delete_proxy(proxy_id: RowId, proxies: Proxies) -> None:
    """The proxy, its password and its record are removed for good."""
    await proxies.delete(proxy_id)
