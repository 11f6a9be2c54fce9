"""The slot ledger in MySQL: one row for each lease, and each server's `current_process`."""

from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import BindParameter, bindparam, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd_core.domain.fleet import Server
from serpherd_core.domain.times import after
from serpherd_core.runtime import clock
from serpherd_core.stores import servers as stored
from serpherd_core.stores.mysql import MySQL
from serpherd_core.stores.servers import IN_USE
from serpherd_core.stores.tables import leases, ledger, servers
from serpherd_dispatcher.server_choice import Allocation, Grant, LeaseRequest, LeaseRow, allocate

IDS: BindParameter[list[object]] = bindparam("ids", expanding=True)

LOCK = stored.SHARED.with_for_update()
END = leases.delete().where(leases.c.id.in_(IDS))
SERVERS = stored.SERVERS.with_only_columns(
    *(IN_USE if name == "current_process" else servers.c[name] for name in Server.__struct_fields__)
)
ROWS = select(*(leases.c[name] for name in LeaseRow._fields))
WITH_IDENTITY = ROWS.where(leases.c.identity.in_(IDS))
GRANT = leases.insert()
SAVE = ledger.update().where(ledger.c.id == 1)
# Counted, not added to, so that it cannot drift from the rows.
RECOUNT = (
    servers.update()
    .where(or_(servers.c.current_process != 0, servers.c.id.in_(IDS)))
    .values(current_process=IN_USE)
)


class Ledger:
    def __init__(self, mysql: MySQL, review_seconds: float) -> None:
        self._mysql, self._review_seconds = mysql, review_seconds

    async def exchange(self, ended: Collection[str], wanted: LeaseRequest) -> Allocation:
        """End some leases and grant others, in one transaction under the ledger's lock."""

        async def work(db: AsyncConnection) -> Allocation:
            shared = (await db.execute(LOCK)).one()
            now = clock.now()
            if ended:
                await db.execute(END, {"ids": list(ended)})
            fleet = stored.fleet_in(await db.execute(SERVERS), shared, wanted.without_proxy)
            identities = [task.request.identity for task in wanted.tasks]
            rows = await db.execute(WITH_IDENTITY, {"ids": identities}) if identities else ()
            made = allocate(fleet, wanted, [LeaseRow(*row) for row in rows], now)
            if grants := made.grants:
                await db.execute(GRANT, [self._row(grant, now) for grant in grants])
                await db.execute(SAVE, {"counters": msgspec.json.encode(made.fleet.counters)})
            if grants or ended:
                await db.execute(RECOUNT, {"ids": list({grant.server.id for grant in grants})})
            return made

        return await self._mysql.transaction(work)

    def _row(self, grant: Grant, now: datetime) -> dict[str, object]:
        more = {"server_id": grant.server.id, "review_at": after(now, self._review_seconds)}
        return grant.row(now)._asdict() | more

    async def due_for_review(self, now: datetime, limit: int) -> list[LeaseRow]:
        due = ROWS.where(leases.c.review_at <= now).order_by(leases.c.review_at).limit(limit)
        return [LeaseRow(*row) for row in await self._mysql.read(due)]

    async def reviewed(self, lease_ids: Sequence[str], now: datetime) -> None:
        again = after(now, self._review_seconds)
        await self._mysql.write(
            leases.update().where(leases.c.id.in_(lease_ids)).values(review_at=again)
        )
