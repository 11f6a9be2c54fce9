"""The route at which workers ask for a proxy."""

from fastapi import APIRouter, Request, Response

from serpherd_callbacks.lease_tokens import authorise, openapi_parameters
from serpherd_callbacks.proxies.schemas import Proxy
from serpherd_callbacks.proxies.service import ProxyIssuer
from serpherd_core.runtime import dispatches
from serpherd_core.runtime.vault import Vault
from serpherd_core.web.problems import ProblemError


def proxy_routes(vault: Vault, issuer: ProxyIssuer) -> APIRouter:
    routes = APIRouter(tags=["workers"], responses={204: {"description": "There are no proxies."}})
    path = dispatches.PROXIES + "/{task_id}"

    @routes.get(path, response_model=Proxy, openapi_extra=openapi_parameters())
    async def get_proxy(request: Request) -> Response:
        """The proxy for this attempt. Asking again gives the same one."""
        answer = await issuer.issue(*authorise(request, vault, "proxy"))
        if isinstance(answer, ProblemError):
            raise answer
        if not answer:
            return Response(status_code=204)
        return Response(answer.model_dump_json(), media_type="application/json")

    return routes
