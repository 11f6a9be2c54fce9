"""What routes depend on: the stores, and who is calling."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from serpherd.stores.backbone import Backbone
from serpherd.web.bodies import JsonRoute
from serpherd.web.problems import ProblemError
from serpherd_ingest.accounts.credentials import Account, Credentials
from serpherd_ingest.accounts.quotas import Quotas

BEARER = HTTPBearer(auto_error=False, description="An API key, or a token from /auth/login.")


async def _stores(request: Request) -> Backbone:
    stores: Backbone = request.app.state.stores
    return stores


async def _credentials(request: Request) -> Credentials:
    credentials: Credentials = request.app.state.credentials
    return credentials


async def _quotas(request: Request) -> Quotas:
    quotas: Quotas = request.app.state.quotas
    return quotas


async def _caller(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
) -> Account:
    (await _stores(request)).mongo.require()
    account = bearer and await (await _credentials(request)).account_for(bearer.credentials)
    if not account:
        detail = "The key or token is not valid." if bearer else "Send `Authorization: Bearer KEY`."
        raise ProblemError(401, detail, headers={"WWW-Authenticate": "Bearer"})
    await (await _quotas(request)).count_request(account)
    return account


Stores = Annotated[Backbone, Depends(_stores)]
Keyring = Annotated[Credentials, Depends(_credentials)]
Limits = Annotated[Quotas, Depends(_quotas)]
Caller = Annotated[Account, Depends(_caller)]


async def _admin(caller: Caller) -> None:
    if not caller.is_admin:
        raise ProblemError(403, "Only an admin may do this.")


def router(tag: str, *, admin: bool = False) -> APIRouter:
    """Routes for those who have signed in, or for admins alone."""
    guard = Depends(_admin if admin else _caller)
    return APIRouter(tags=[tag], route_class=JsonRoute, dependencies=[guard])
