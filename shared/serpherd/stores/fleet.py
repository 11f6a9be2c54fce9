"""Reading the fleet from MySQL."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from sqlalchemy import func, select

from serpherd.rules.fleet import Counters, Fleet, Server
from serpherd.stores.mysql import MySQL, Row
from serpherd.stores.tables import engines, ledger, proxies, proxy_sites, servers

COUNTERS = select(ledger.c.counters).where(ledger.c.id == 1)
SERVERS = (
    select(*(servers.c[name] for name in Server.__struct_fields__))
    .where(servers.c.deleted_at.is_(None), servers.c.is_active, servers.c.secret.is_not(None))
    .order_by(servers.c.id)
)
LIMITS = select(engines.c.name, engines.c.per_minute).where(engines.c.per_minute.is_not(None))


def servers_in(rows: Iterable[Row]) -> list[Server]:
    return [Server(*row) for row in rows]


def counters_in(text: str) -> Counters:
    return msgspec.json.decode(text, type=Counters)


async def read(mysql: MySQL, now: datetime) -> Fleet:
    active_proxies = select(func.count()).where(proxies.c.is_active).correlate(None)
    without_proxy = (
        select(proxy_sites.c.site)
        .join(proxies, proxies.c.id == proxy_sites.c.proxy_id)
        .where(proxy_sites.c.rest_until > now, proxies.c.is_active)
        .group_by(proxy_sites.c.site)
        .having(func.count() >= active_proxies.scalar_subquery())
    )
    return Fleet(
        servers_in(await mysql.read(SERVERS)),
        {row.name: row.per_minute for row in await mysql.read(LIMITS)},
        frozenset(row.site for row in await mysql.read(without_proxy)),
        counters_in((await mysql.read(COUNTERS))[0].counters),
    )
