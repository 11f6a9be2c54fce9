"""Logging in, and a user's own account."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query

from serpherd import clock, models
from serpherd.stores import usage
from serpherd.stores.mysql import Row
from serpherd.stores.tables import api_keys, users
from serpherd.web.bodies import JsonRoute
from serpherd.web.problems import ProblemError
from serpherd_ingest.access import Caller, Keyring, Limits, Stores, router
from serpherd_ingest.accounts import passwords
from serpherd_ingest.accounts.credentials import LIVING, TOKEN_SECONDS, key_row, new_key
from serpherd_ingest.accounts.schemas import LoginForm, NewKey, PasswordChange, Rotation
from serpherd_ingest.paging import RowId, Rows, page_of_rows
from serpherd_ingest.rows import add_row, change, change_row, one_row, shown

public = APIRouter(tags=["account"], route_class=JsonRoute)
routes = router("account")


async def _checked(user: Row | None, email: str, password: str, limits: Limits) -> bool:
    await limits.count_login(email)
    if right := await passwords.matches(password, user.password if user else None):
        await limits.forgive_logins(email)
    return right


@public.post("/auth/login")
async def login(form: LoginForm, stores: Stores, keyring: Keyring, limits: Limits) -> models.Login:
    """Trade an email and a password for a token that lasts 12 hours."""
    found = await stores.mysql.read(LIVING.where(users.c.email == form.email))
    # The collation equates more spellings than the throttle does.
    user = next((user for user in found if user.email.lower() == form.email), None)
    if not await _checked(user, form.email, form.password, limits) or not user:
        raise ProblemError(401, "The email or the password is wrong.")
    return models.Login(access_token=keyring.token_for(user), expires_in=TOKEN_SECONDS)


@routes.get("/me")
async def me(caller: Caller, stores: Stores) -> models.Me:
    """Your account, with the secret that signs your webhooks."""
    user = await one_row(stores.mysql, users, caller.id, "user")
    secret = stores.vault.webhook_secret(user.id, user.webhook_secret_version)
    return shown(models.Me, user, webhook_secret=secret)


@routes.post("/me/password", status_code=204)
async def change_password(
    form: PasswordChange, caller: Caller, stores: Stores, keyring: Keyring, limits: Limits
) -> None:
    """Change your password. This ends your logins, and leaves your API keys working."""
    user = await one_row(stores.mysql, users, caller.id, "user")
    if not await _checked(user, user.email or "", form.current_password, limits):
        raise ProblemError(403, "current_password: is wrong.")
    password = await passwords.hashed(form.new_password)
    await change_row(stores.mysql, change(users, caller.id, {"password": password}), "user")
    keyring.forget()


@routes.post("/me/webhook-secret")
async def rotate_webhook_secret(
    caller: Caller, stores: Stores, form: Rotation | None = None
) -> models.Me:
    """Get a new secret. During the overlap, webhooks are signed with the old one as well."""
    values = {
        "webhook_secret_version": users.c.webhook_secret_version + 1,
        "old_webhook_secret_until": clock.after(clock.now(), (form or Rotation()).overlap_seconds),
    }
    await change_row(stores.mysql, change(users, caller.id, values), "user")
    return await me(caller, stores)


@routes.post("/me/api-keys", status_code=201)
async def create_key(
    caller: Caller, stores: Stores, form: NewKey | None = None
) -> models.NewApiKey:
    """Make an API key. It is shown only this once."""
    key = new_key()
    key_id = await add_row(stores.mysql, api_keys, key_row(caller.id, (form or NewKey()).name, key))
    return shown(models.NewApiKey, await one_row(stores.mysql, api_keys, key_id, "key"), key=key)


@routes.get("/me/api-keys")
async def list_keys(paging: Rows, caller: Caller, stores: Stores) -> models.Page[models.ApiKey]:
    rows, cursor = await page_of_rows(
        stores.mysql, api_keys, paging, api_keys.c.user_id == caller.id
    )
    return models.Page(items=[shown(models.ApiKey, row) for row in rows], next_cursor=cursor)


@routes.delete("/me/api-keys/{key_id}", status_code=204)
async def revoke_key(key_id: RowId, caller: Caller, stores: Stores, keyring: Keyring) -> None:
    revoke = change(api_keys, key_id, {"deleted_at": clock.now()})
    await change_row(stores.mysql, revoke.where(api_keys.c.user_id == caller.id), "key")
    keyring.forget()


Days = Annotated[int, Query(ge=1, le=366)]


async def usage_of(owner: int, days: int, stores: Stores) -> models.Page[models.DayUsage]:
    today = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
    found = await usage.totals(stores.mongo, owner, today - timedelta(days - 1), "day")
    rows = [models.DayUsage(**{**row, "day": row["day"].date().isoformat()}) for row in found]
    return models.Page(items=rows[::-1])


@routes.get("/me/usage")
async def my_usage(caller: Caller, stores: Stores, days: Days = 31) -> models.Page[models.DayUsage]:
    """Your finished tasks, scrapes and cache hits for each day in UTC, newest first."""
    return await usage_of(caller.id, days, stores)
