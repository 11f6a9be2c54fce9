"""The proxy pool: the least recently used proxy goes next, unless it is resting for that site."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import case, exists, func, select, tuple_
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


class Wish(NamedTuple):
    site: str
    held: int | None  # the proxy that this lease has been given already
    avoid: int | None  # that of the task's last attempt


class Chosen(NamedTuple):
    id: int
    proxy: Proxy


Choice = Chosen | datetime | None  # a proxy; when the first will have rested; or there are none

ANY_ACTIVE = select(proxies.c.id).where(proxies.c.is_active).limit(1)


class Proxies:
    def __init__(self, stores: Backbone) -> None:
        self._mysql = stores.mysql
        self._vault = stores.vault
        self._first_rest = stores.settings.proxy_rest_seconds

    async def choose(self, wishes: Sequence[Wish]) -> list[Choice]:
        """Replicas that choose at the same instant may choose alike, which does no harm."""
        held = {wish.held for wish in wishes if wish.held}
        if not held and not (wishes and await self._mysql.read(ANY_ACTIVE)):
            return [None] * len(wishes)
        these = proxies.select().where(proxies.c.id.in_(held))
        rows = {row.id: row for row in await self._mysql.read(these)} if held else {}
        wanted = Counter(wish.site for wish in wishes if wish.held not in rows)
        # Enough that each wish can pass over those that the others have just taken.
        rested = {site: await self._rested(site, wanted.total() + 1) for site in wanted}

        choices: list[Choice] = []
        turns: dict[int, int] = {}
        for site, held_id, avoid in wishes:
            if held_id in rows:
                choices.append(self._opened(rows[held_id]))
            elif rested[site]:
                row = min(rested[site], key=lambda r: (r.id == avoid, turns.get(r.id, 0)))
                turns[row.id] = time.time_ns() // 1000 + len(choices)
                choices.append(self._opened(row))
            else:
                choices.append(await self._first_back(site))
        if turns:
            taken = proxies.update().where(proxies.c.id.in_(turns))
            await self._mysql.write(taken.values(turn=case(turns, value=proxies.c.id)))
        return choices

    async def _rested(self, site: str, limit: int) -> Sequence[Row]:
        rests = proxy_sites.c.proxy_id == proxies.c.id, proxy_sites.c.site == site
        resting = exists().where(*rests, proxy_sites.c.rest_until > clock.now())
        rested = proxies.select().where(proxies.c.is_active, ~resting)
        return await self._mysql.read(rested.order_by(proxies.c.turn).limit(limit))

    async def _first_back(self, site: str) -> datetime | None:
        rests = proxy_sites.c.proxy_id == proxies.c.id, proxy_sites.c.site == site
        first = select(func.min(proxy_sites.c.rest_until)).where(*rests, proxies.c.is_active)
        until: datetime | None = (await self._mysql.read(first))[0][0]
        return until

    def _opened(self, row: Row) -> Chosen:
        password = row.password and self._vault.open(row.password)
        login = {"username": row.username or None, "password": password}
        return Chosen(row.id, Proxy(scheme=row.scheme, host=row.host, port=row.port, **login))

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
