"""Reading the fleet from MySQL."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from sqlalchemy import JSON, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd.rules.fleet import Counters, Fleet, Server
from serpherd.stores.mysql import MySQL, Row
from serpherd.stores.tables import engines, ledger, proxies, proxy_sites, servers

LIMITS = select(func.json_objectagg(engines.c.name, engines.c.per_minute, type_=JSON)).where(
    engines.c.per_minute.is_not(None)
)
SHARED = select(ledger.c.counters, LIMITS.scalar_subquery()).where(ledger.c.id == 1)
SERVERS = (
    select(*(servers.c[name] for name in Server.__struct_fields__))
    .where(servers.c.deleted_at.is_(None), servers.c.is_active, servers.c.secret.is_not(None))
    .order_by(servers.c.id)
)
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


async def read(mysql: MySQL, now: datetime) -> Fleet:
    async def fetch(link: AsyncConnection) -> Fleet:
        without_proxy = await link.scalars(WITHOUT_PROXY, {"now": now})
        shared = (await link.execute(SHARED)).one()
        return fleet_in(await link.execute(SERVERS), shared, without_proxy)

    return await mysql.reading(fetch)
