"""The proxies that workers borrow."""

from fastapi import APIRouter, Response

from serpherd.models import Proxy, ProxyImport
from serpherd_console.visits import Admin

routes = APIRouter()


@routes.get("/proxies")
async def list_proxies(visit: Admin) -> Response:
    proxies = await visit.api.page(Proxy, "proxies", **visit.query("cursor"))
    return visit.page("proxies/list", proxies=proxies)


@routes.get("/proxies/import")
async def import_form(visit: Admin) -> Response:
    return visit.page("proxies/import")


@routes.post("/proxies/import")
async def import_proxies(visit: Admin) -> Response:
    form = visit.form
    with form:
        listed = form.file or str(form.raw("list")).encode()
        query = form.filled("scheme")
        done = await visit.api.post(ProxyImport, "proxies", "import", file=listed, query=query)
        return visit.go("proxies", f"{done.created:,} added, {done.updated:,} updated.")
    return await import_form(visit)


@routes.post("/proxies/{proxy_id}/switch")
async def switch_proxy(proxy_id: int, visit: Admin) -> Response:
    await visit.api.call("PATCH", "proxies", proxy_id, body=visit.form.flags("is_active"))
    return visit.go("proxies", "The proxy is saved.")


@routes.post("/proxies/{proxy_id}/delete")
async def delete_proxy(proxy_id: int, visit: Admin) -> Response:
    await visit.api.call("DELETE", "proxies", proxy_id)
    return visit.go("proxies", "The proxy is removed.")
