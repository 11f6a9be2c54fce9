"""Servers, the limits on engines, and the fleet that they make up."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import JSON, bindparam, func, select
from sqlalchemy.dialects.mysql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd_core.domain.fleet import Counters, Fleet, Server
from serpherd_core.runtime import clock
from serpherd_core.stores.mysql import Row
from serpherd_core.stores.records import RecordStore
from serpherd_core.stores.tables import engines, leases, ledger, proxies, proxy_sites, servers

LIMITS = select(func.json_objectagg(engines.c.name, engines.c.per_minute, type_=JSON)).where(
    engines.c.per_minute.is_not(None)
)
SHARED = select(ledger.c.counters, LIMITS.scalar_subquery()).where(ledger.c.id == 1)
SERVERS = (
    select(*(servers.c[name] for name in Server.__struct_fields__))
    .where(servers.c.deleted_at.is_(None), servers.c.is_active, servers.c.secret.is_not(None))
    .order_by(servers.c.id)
)
IN_USE = select(func.count()).where(leases.c.server_id == servers.c.id).scalar_subquery()
ACTIVE_PROXIES = select(func.count()).where(proxies.c.is_active).correlate(None)
WITHOUT_PROXY = (
    select(proxy_sites.c.site)
    .join(proxies, proxies.c.id == proxy_sites.c.proxy_id)
    .where(proxy_sites.c.rest_until > bindparam("now"), proxies.c.is_active)
    .group_by(proxy_sites.c.site)
    .having(func.count() >= ACTIVE_PROXIES.scalar_subquery())
)


def fleet_in(server_rows: Iterable[Row], shared: Row, without_proxy: Iterable[str]) -> Fleet:
    counters, limits = shared
    return Fleet(
        [Server(*row) for row in server_rows],
        limits or {},
        frozenset(without_proxy),
        msgspec.json.decode(counters, type=Counters),
    )


class ServerStore(RecordStore):
    table = servers

    async def fleet(self, now: datetime) -> Fleet:
        async def fetch(db: AsyncConnection) -> Fleet:
            without_proxy = await db.scalars(WITHOUT_PROXY, {"now": now})
            shared = (await db.execute(SHARED)).one()
            return fleet_in(await db.execute(SERVERS), shared, without_proxy)

        # As a transaction, which each second also keeps a dispatcher's connection open.
        return await self._mysql.transaction(fetch)

    async def limits_and_counters(self) -> Fleet:
        """The fleet without its servers."""
        return fleet_in((), (await self._mysql.read(SHARED))[0], ())

    async def limit_engine(self, name: str, per_minute: int | None) -> None:
        row = insert(engines).values(name=name, per_minute=per_minute)
        await self._mysql.write(row.on_duplicate_key_update(per_minute=per_minute))

    async def mark_down(self, server_id: int, reason: str) -> None:
        up = servers.update().where(servers.c.id == server_id, servers.c.down_since.is_(None))
        await self._mysql.write(up.values(down_since=clock.now(), down_reason=reason[:255]))

    async def mark_up(self, server_id: int) -> None:
        this = servers.update().where(servers.c.id == server_id)
        await self._mysql.write(this.values(down_since=None, down_reason=None))

    async def slot_counts(self) -> Sequence[Row]:
        """Each server's id, its `current_process`, and its number of leases."""
        return await self._mysql.read(select(servers.c.id, servers.c.current_process, IN_USE))

    async def leases(self) -> Sequence[Row]:
        return await self._mysql.read(leases.select())
