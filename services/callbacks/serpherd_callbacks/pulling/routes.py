"""The route at which workers that pull ask for tasks."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from serpherd_callbacks.pulling.service import PulledServers
from serpherd_core.domain.fleet import Server
from serpherd_core.net.pulling import Dispatches, Poll
from serpherd_core.web.bodies import JsonRoute

BEARER = HTTPBearer(auto_error=False, description="The server's secret.")


def pull_routes(pulled: PulledServers) -> APIRouter:
    routes = APIRouter(tags=["workers"], route_class=JsonRoute)

    async def caller(
        request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
    ) -> Server:
        address = request.client.host if request.client else "unknown"
        return await pulled.with_secret(bearer.credentials if bearer else "", address)

    @routes.post("/pull", response_model=Dispatches)
    async def pull(
        poll: Poll, request: Request, server: Annotated[Server, Depends(caller)]
    ) -> Response:
        """Answer the last dispatches, and wait a few seconds for the next."""
        dispatches = await pulled.poll(server, poll, request.is_disconnected)
        return Response(
            msgspec.json.encode({"dispatches": dispatches}), media_type="application/json"
        )

    return routes
