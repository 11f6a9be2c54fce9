"""The proxy pool: the least recently used proxy goes next, unless it is resting for that site."""

import asyncio
import time
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import exists, func, select, tuple_
from sqlalchemy.dialects.mysql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd import clock
from serpherd.stores.backbone import Backbone
from serpherd.stores.mysql import Row
from serpherd.stores.tables import proxies, proxy_sites
from serpherd_callbacks.resting import Standing, after_result


class Proxy(BaseModel):
    scheme: str
    host: str
    port: int
    username: str | None
    password: str | None


class Outcome(NamedTuple):
    proxy_id: int
    site: str
    status: int


class AllRestingError(Exception):
    def __init__(self, until: datetime) -> None:
        self.until = until


class Proxies:
    def __init__(self, stores: Backbone) -> None:
        self._mysql = stores.mysql
        self._vault = stores.vault
        self._first_rest = stores.settings.proxy_rest_seconds
        self._choosing = asyncio.Lock()

    async def choose(self, site: str, avoid: int | None) -> int | None:
        """The next proxy's id, and another than `avoid` if there is one. None without proxies."""
        now = clock.now()
        rests = proxy_sites.c.proxy_id == proxies.c.id, proxy_sites.c.site == site
        resting = exists().where(*rests, proxy_sites.c.rest_until > now)
        rested = select(proxies.c.id, proxies.c.turn).where(proxies.c.is_active, ~resting)
        async with self._choosing:
            while rows := await self._mysql.read(rested.order_by(proxies.c.turn).limit(2)):
                proxy_id, turn = rows[-1] if rows[0].id == avoid else rows[0]
                untaken = proxies.update().where(proxies.c.id == proxy_id, proxies.c.turn == turn)
                if await self._mysql.write(untaken.values(turn=time.time_ns() // 1000)):
                    return int(proxy_id)
        first_back = select(func.min(proxy_sites.c.rest_until)).where(*rests, proxies.c.is_active)
        if until := (await self._mysql.read(first_back))[0][0]:
            raise AllRestingError(until)
        return None

    async def get(self, proxy_id: int) -> Proxy | None:
        for row in await self._mysql.read(proxies.select().where(proxies.c.id == proxy_id)):
            password = row.password and self._vault.open(row.password)
            login = {"username": row.username or None, "password": password}
            return Proxy(scheme=row.scheme, host=row.host, port=row.port, **login)
        return None

    async def record(self, outcomes: Sequence[Outcome]) -> None:
        keys = sorted({(outcome.proxy_id, outcome.site) for outcome in outcomes})
        key_columns = proxy_sites.c.proxy_id, proxy_sites.c.site
        upsert = insert(proxy_sites)
        upsert = upsert.on_duplicate_key_update({f: upsert.inserted[f] for f in Standing._fields})

        async def work(link: AsyncConnection) -> None:
            locked = proxy_sites.select().where(tuple_(*key_columns).in_(keys)).with_for_update()
            standings = dict.fromkeys(keys, Standing())
            standings |= {(r.proxy_id, r.site): _standing(r) for r in await link.execute(locked)}
            for proxy_id, site, status in outcomes:
                before = standings[proxy_id, site]
                standings[proxy_id, site] = after_result(
                    before, status, clock.now(), self._first_rest
                )
            rows = [
                {"proxy_id": p, "site": s, **each._asdict()} for (p, s), each in standings.items()
            ]
            await link.execute(upsert, rows)

        if outcomes:
            await self._mysql.transaction(work)


def _standing(row: Row) -> Standing:
    return Standing(*(getattr(row, field) for field in Standing._fields))
