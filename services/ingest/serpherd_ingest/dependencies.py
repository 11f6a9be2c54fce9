"""What routes depend on: the parts that `app.py` has made, and who is calling."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from serpherd_core.stores.transactions import Transactions
from serpherd_core.web.bodies import JsonRoute
from serpherd_core.web.problems import ProblemError
from serpherd_ingest.accounts.credentials import Account, Credentials
from serpherd_ingest.accounts.quotas import Quotas

BEARER = HTTPBearer(auto_error=False, description="An API key, or a token from /auth/login.")


def provided(kind: type) -> Any:
    """A dependency that gives the application's instance of a class."""

    async def get(request: Request) -> object:
        return request.app.state.parts[kind]

    return Depends(get)


async def admit(request: Request, key: str | None, how: str, *, writes: bool) -> Account:
    """The account of a key or a token, within its quota. `how` says where to send one."""
    parts = request.app.state.parts
    parts[Transactions].require_primary()
    credentials: Credentials = parts[Credentials]
    account = await credentials.account_for(key) if key else None
    if not account:
        detail = "The key or token is not valid." if key else how
        raise ProblemError(401, detail, headers={"WWW-Authenticate": "Bearer"})
    await parts[Quotas].count_request(account, request.scope.get("is_refresh", False))
    if account.is_read_only and writes:
        raise ProblemError(403, "This key may only read.")
    return account


async def _caller(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
) -> Account:
    key, how = bearer.credentials if bearer else None, "Send `Authorization: Bearer KEY`."
    return await admit(request, key, how, writes=request.method != "GET")


Caller = Annotated[Account, Depends(_caller)]


async def _admin(caller: Caller) -> None:
    if not caller.is_admin:
        raise ProblemError(403, "Only an admin may do this.")


def router(tag: str, *, admin: bool = False) -> APIRouter:
    """Routes for those who have signed in, or for admins alone."""
    guard = Depends(_admin if admin else _caller)
    return APIRouter(tags=[tag], route_class=JsonRoute, dependencies=[guard])
