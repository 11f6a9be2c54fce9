"""Proxies, and how each has fared on each site."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, cast

from sqlalchemy import case, exists, func, select, tuple_
from sqlalchemy.dialects.mysql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd_core.domain.proxies import ProxyRecord, after_result
from serpherd_core.runtime import clock
from serpherd_core.stores.mysql import Row
from serpherd_core.stores.records import RecordStore, Values
from serpherd_core.stores.tables import proxies, proxy_sites

sites = proxy_sites.c
ANY_ACTIVE = select(proxies.c.id).where(proxies.c.is_active).limit(1)


class ProxyUse(NamedTuple):
    proxy_id: int
    site: str
    status: int


class ProxyStore(RecordStore):
    table = proxies

    async def is_any_active(self) -> bool:
        return bool(await self._mysql.read(ANY_ACTIVE))

    async def with_ids(self, proxy_ids: Collection[int]) -> Sequence[Row]:
        return await self._mysql.read(proxies.select().where(proxies.c.id.in_(proxy_ids)))

    async def rested(self, site: str, limit: int) -> Sequence[Row]:
        """The active proxies that are not resting for a site, the least recently used first."""
        rests = sites.proxy_id == proxies.c.id, sites.site == site, sites.rest_until > clock.now()
        rested = proxies.select().where(proxies.c.is_active, ~exists().where(*rests))
        return await self._mysql.read(rested.order_by(proxies.c.turn).limit(limit))

    async def first_rest_end(self, site: str) -> datetime | None:
        active = sites.proxy_id == proxies.c.id, sites.site == site, proxies.c.is_active
        rows = await self._mysql.read(select(func.min(sites.rest_until)).where(*active))
        return cast(datetime | None, rows[0][0])

    async def mark_issued(self, turns: Mapping[int, int]) -> None:
        """`turns` has each proxy's time, in microseconds."""
        these = proxies.update().where(proxies.c.id.in_(turns))
        await self._mysql.write(these.values(turn=case(turns, value=proxies.c.id)))

    async def record(self, uses: Sequence[ProxyUse], first_rest: float) -> None:
        """Count these results, and rest the proxies that met a captcha."""
        keys = sorted({(use.proxy_id, use.site) for use in uses})
        locked = proxy_sites.select().where(tuple_(sites.proxy_id, sites.site).in_(keys))
        upsert = insert(proxy_sites)
        upsert = upsert.on_duplicate_key_update(
            {f: upsert.inserted[f] for f in ProxyRecord._fields}
        )

        async def work(db: AsyncConnection) -> None:
            stored = {
                row[:2]: ProxyRecord(*row[2:]) for row in await db.execute(locked.with_for_update())
            }
            records, now = dict.fromkeys(keys, ProxyRecord()) | stored, clock.now()
            for proxy_id, site, status in uses:
                records[proxy_id, site] = after_result(
                    records[proxy_id, site], status, now, first_rest
                )
            rows = [{"proxy_id": p, "site": s, **r._asdict()} for (p, s), r in records.items()]
            await db.execute(upsert, rows)

        await self._mysql.transaction(work)

    async def totals(self, proxy_ids: Collection[int]) -> dict[int, ProxyRecord]:
        """Each proxy's counts over all sites."""
        sums = select(
            sites.proxy_id, *map(func.sum, (sites.successes, sites.captchas, sites.errors))
        )
        rows = await self._mysql.read(
            sums.where(sites.proxy_id.in_(proxy_ids)).group_by(sites.proxy_id)
        )
        return {id: ProxyRecord(int(s), int(c), int(e)) for id, s, c, e in rows}

    async def rests(self, proxy_ids: Collection[int]) -> Sequence[Row]:
        resting = sites.proxy_id.in_(proxy_ids), sites.rest_until > clock.now()
        return await self._mysql.read(proxy_sites.select().where(*resting))

    async def add_or_update(self, rows: Sequence[Values]) -> int:
        """Add proxies, all or none, and give the number of new ones. The rest get the password."""
        upsert, count = insert(proxies), select(func.count()).select_from(proxies)
        changed = {name: upsert.inserted[name] for name in ("password", "updated_at")}

        async def work(db: AsyncConnection) -> int:
            before = (await db.execute(count)).scalar_one()
            await db.execute(upsert.on_duplicate_key_update(changed), rows)
            return int((await db.execute(count)).scalar_one() - before)

        return await self._mysql.transaction(work, seconds=4 + len(rows) / 1000)

    async def delete(self, proxy_id: int) -> bool:
        is_found = await self._mysql.write(proxies.delete().where(proxies.c.id == proxy_id))
        await self._mysql.write(proxy_sites.delete().where(sites.proxy_id == proxy_id))
        return bool(is_found)
