"""The admin's routes for users."""

from typing import Any

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd import clock, models
from serpherd.stores.tables import ADMIN, users
from serpherd.web.problems import ProblemError, not_found
from serpherd_ingest.access import Keyring, Stores, router
from serpherd_ingest.accounts import passwords
from serpherd_ingest.accounts.routes import Days, usage_of
from serpherd_ingest.accounts.schemas import NewUser, UserChange
from serpherd_ingest.paging import RowId, Rows, page_of_rows
from serpherd_ingest.rows import add_row, change, one_row, shown

routes = router("users", admin=True)

TAKEN = "email: another user has this address."
ADMINS = select(users.c.id).where(users.c.role == ADMIN, users.c.deleted_at.is_(None))


@routes.post("/users", status_code=201)
async def create_user(form: NewUser, stores: Stores) -> models.User:
    values = form.model_dump() | {"password": await passwords.hashed(form.password)}
    values["name"] = form.name or form.email.partition("@")[0]
    return await get_user(await add_row(stores.mysql, users, values, TAKEN), stores)


@routes.get("/users")
async def list_users(paging: Rows, stores: Stores) -> models.Page[models.User]:
    rows, cursor = await page_of_rows(stores.mysql, users, paging)
    return models.Page(items=[shown(models.User, row) for row in rows], next_cursor=cursor)


@routes.get("/users/{user_id}")
async def get_user(user_id: RowId, stores: Stores) -> models.User:
    return shown(models.User, await one_row(stores.mysql, users, user_id, "user"))


@routes.get("/users/{user_id}/usage")
async def user_usage(
    user_id: RowId, stores: Stores, days: Days = 31
) -> models.Page[models.DayUsage]:
    await get_user(user_id, stores)
    return await usage_of(user_id, days, stores)


@routes.patch("/users/{user_id}")
async def change_user(
    user_id: RowId, form: UserChange, stores: Stores, keyring: Keyring
) -> models.User:
    values = form.model_dump(exclude_unset=True)
    if form.password:
        values["password"] = await passwords.hashed(form.password)
    await _change(stores, keyring, user_id, values)
    return await get_user(user_id, stores)


@routes.delete("/users/{user_id}", status_code=204)
async def delete_user(user_id: RowId, stores: Stores, keyring: Keyring) -> None:
    """Their unfinished tasks are cancelled, and their email can be used again."""
    freed = func.left(func.concat("deleted/", users.c.id, "/", users.c.email), 255)
    await _change(stores, keyring, user_id, {"deleted_at": clock.now(), "email": freed})


async def _change(stores: Stores, keyring: Keyring, user_id: int, values: dict[str, Any]) -> None:
    async def work(link: AsyncConnection) -> None:
        # Locking every admin keeps two of them from removing each other at once.
        await link.execute(ADMINS.with_for_update())
        if not (await link.execute(change(users, user_id, values))).rowcount:
            raise not_found("user")
        if not (await link.execute(ADMINS)).first():
            raise ProblemError(409, "This is the last admin. Make another one first.")

    try:
        await stores.mysql.transaction(work)
    except IntegrityError:
        raise ProblemError(409, TAKEN) from None
    keyring.forget()
