"""A user's own keys, webhook secret, password and usage."""

from typing import Any

from fastapi import APIRouter, Response

from serpherd.models import ApiKey, DayUsage, NewApiKey
from serpherd_console.pages.login import logged_in
from serpherd_console.visits import User, Visit

routes = APIRouter()


async def _lists(visit: Visit) -> dict[str, Any]:
    keys = await visit.api.page(ApiKey, "me", "api-keys", **visit.query("cursor"))
    return {"keys": keys, "usage": (await visit.api.page(DayUsage, "me", "usage")).items}


async def _page(visit: Visit) -> Response:
    return visit.page("account", **await _lists(visit), new_key=None)


@routes.get("/account")
async def show_account(visit: User) -> Response:
    return await _page(visit)


@routes.post("/account/keys")
async def add_key(visit: User) -> Response:
    lists, key = await _lists(visit), None  # first, so that nothing can fail once the key is made
    with visit.form:
        body = visit.form.filled("name") | visit.form.flags("read_only")
        key = await visit.api.post(NewApiKey, "me", "api-keys", body=body)
        lists["keys"].items.append(key)
    return visit.page("account", **lists, new_key=key)


@routes.post("/account/keys/{key_id}/revoke")
async def revoke_key(key_id: int, visit: User) -> Response:
    await visit.api.call("DELETE", "me", "api-keys", key_id)
    return visit.go("account", "The key is revoked.")


@routes.post("/account/webhook-secret")
async def rotate_secret(visit: User) -> Response:
    await visit.api.call("POST", "me", "webhook-secret")
    return visit.go("account", "You have a new secret. For a day, webhooks are signed with both.")


@routes.post("/account/password")
async def change_password(visit: User) -> Response:
    with visit.form:
        body = {name: visit.form.raw(name) for name in ("current_password", "new_password")}
        await visit.api.call("POST", "me", "password", body=body)
        # Changing the password ended every login, this one too.
        onward = visit.go("account", "Your password is changed, and your other logins have ended.")
        return await logged_in(visit.request, visit.me.email, body["new_password"], onward)
    return await _page(visit)
