"""The slot ledger in MySQL: one row for each lease, and each server's `current_process`."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import BindParameter, bindparam, case, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd_core.domain.times import after
from serpherd_core.runtime import clock
from serpherd_core.stores import servers as stored
from serpherd_core.stores.mysql import MySQL
from serpherd_core.stores.servers import IN_USE
from serpherd_core.stores.tables import leases, ledger, servers
from serpherd_dispatcher.server_choice import (
    Allocation,
    LeaseRequest,
    LeaseRow,
    allocate,
    with_slots_freed,
)

IDS: BindParameter[list[object]] = bindparam("ids", expanding=True)

LOCK = stored.SHARED.with_for_update()
END = leases.delete().where(leases.c.id.in_(IDS))
ROWS = select(*(leases.c[name] for name in LeaseRow._fields))
CONCERNED = ROWS.where(or_(leases.c.id.in_(IDS), leases.c.identity.in_(bindparam("identities"))))
GRANT = leases.insert()
SAVE = ledger.update().where(ledger.c.id == 1)
RECOUNT = servers.update().values(current_process=IN_USE)


class Ledger:
    def __init__(self, mysql: MySQL, review_seconds: float) -> None:
        self._mysql, self._review_seconds = mysql, review_seconds

    async def exchange(self, ended: Collection[str], wanted: LeaseRequest) -> Allocation:
        """End some leases and grant others, in one transaction under the ledger's lock."""

        async def work(db: AsyncConnection) -> Allocation:
            shared = (await db.execute(LOCK)).one()
            now = clock.now()
            identities = [task.request.identity for task in wanted.tasks]
            found = await db.execute(CONCERNED, {"ids": list(ended), "identities": identities})
            rows = [LeaseRow(*row) for row in found]
            over = [row for row in rows if row.id in ended]
            fleet = stored.fleet_in(await db.execute(stored.SERVERS), shared, wanted.without_proxy)
            fleet = with_slots_freed(fleet, (row.server_id for row in over))
            made = allocate(fleet, wanted, (row for row in rows if row.id not in ended), now)
            if over:
                await db.execute(END, {"ids": [row.id for row in over]})
            if grants := made.grants:
                review = {"review_at": after(now, self._review_seconds)}
                await db.execute(GRANT, [grant.row(now)._asdict() | review for grant in grants])
                await db.execute(SAVE, {"counters": msgspec.json.encode(made.fleet.counters)})
            change = Counter(grant.server.id for grant in grants)
            change.subtract(row.server_id for row in over)
            if change := Counter({server_id: n for server_id, n in change.items() if n}):
                busy = servers.c.current_process + case(change, value=servers.c.id)
                changed = servers.update().where(servers.c.id.in_(change))
                await db.execute(changed.values(current_process=busy))
            return made

        return await self._mysql.transaction(work)

    async def recount(self) -> None:
        """Set each `current_process` from the leases, in case another program has written to it."""

        async def work(db: AsyncConnection) -> None:
            await db.execute(LOCK)
            await db.execute(RECOUNT.where(servers.c.current_process.is_distinct_from(IN_USE)))

        await self._mysql.transaction(work)

    async def due_for_review(self, now: datetime, limit: int) -> list[LeaseRow]:
        due = ROWS.where(leases.c.review_at <= now).order_by(leases.c.review_at).limit(limit)
        return [LeaseRow(*row) for row in await self._mysql.read(due)]

    async def reviewed(self, lease_ids: Sequence[str], now: datetime) -> None:
        again = after(now, self._review_seconds)
        await self._mysql.write(
            leases.update().where(leases.c.id.in_(lease_ids)).values(review_at=again)
        )
