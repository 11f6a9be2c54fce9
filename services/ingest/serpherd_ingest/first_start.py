"""What the first start sets up: an admin, and the tasks of an adopted database."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import structlog
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd.loops import Jobs
from serpherd.outages import is_outage, patiently
from serpherd.settings import Settings, SettingsError
from serpherd.stores.backbone import Backbone
from serpherd.stores.tables import ADMIN, api_keys, users
from serpherd_ingest.accounts import passwords
from serpherd_ingest.accounts.credentials import digest, key_row
from serpherd_ingest.accounts.users import ADMINS
from serpherd_ingest.tasks.adoption import adopt_pool_documents

log = structlog.get_logger()


@asynccontextmanager
async def first_start(stores: Backbone) -> AsyncIterator[None]:
    async with Jobs() as later:
        try:
            await _set_up(stores)
        except Exception as error:
            if not is_outage(error):
                raise
            later.start(patiently(partial(_set_up, stores)))  # answering 503 beats not answering
        yield


async def _set_up(stores: Backbone) -> None:
    async with stores.mysql.exclusively() as link:
        admin = await link.scalar(ADMINS.order_by(users.c.id).limit(1))
        admin = admin or await _make_admin(link, stores.settings)
        # A revoked key keeps its row, so it is not brought back.
        if key := stores.settings.admin_api_key:
            known = await link.scalar(select(api_keys.c.id).where(api_keys.c.digest == digest(key)))
            if not known:
                await link.execute(api_keys.insert().values(key_row(admin, "First key", key)))
        await link.commit()
        await adopt_pool_documents(stores, admin)


async def _make_admin(link: AsyncConnection, settings: Settings) -> int:
    email = settings.admin_email.lower()
    if await link.scalar(select(users.c.id).where(users.c.email == email)):
        raise SettingsError("SERPHERD_ADMIN_EMAIL: a user who is no admin has it; choose another")
    if not (password := settings.admin_password):
        password = secrets.token_urlsafe(15)
        log.warning("first admin made; change this password", email=email, password=password)
    values = {"name": "admin", "email": email, "password": await passwords.hashed(password)}
    return (await link.execute(users.insert().values(**values, role=ADMIN))).lastrowid
