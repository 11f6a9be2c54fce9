"""The slot ledger in MySQL: one row for each lease, and each server's `current_process`."""

import secrets
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import BindParameter, bindparam, func, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from serpherd import clock
from serpherd.rules.fleet import Fleet, Server
from serpherd.rules.task import Task
from serpherd.stores import fleet as stored
from serpherd.stores.mysql import MySQL
from serpherd.stores.tables import leases, ledger, servers
from serpherd_dispatcher.placement import Grant, Held, Placement, place

IN_USE = select(func.count()).where(leases.c.server_id == servers.c.id).scalar_subquery()
IDS: BindParameter[list[object]] = bindparam("ids", expanding=True)

LOCK = stored.SHARED.with_for_update()
END = leases.delete().where(leases.c.id.in_(IDS))
SERVERS = stored.SERVERS.with_only_columns(
    *(IN_USE if name == "current_process" else servers.c[name] for name in Server.__struct_fields__)
)
HELD = select(*(leases.c[name] for name in Held._fields))
HELD_FOR = HELD.where(leases.c.identity.in_(IDS))
GRANT = leases.insert()
SAVE = ledger.update().where(ledger.c.id == 1)
# Counted, not added to, so that it cannot drift from the rows.
RECOUNT = (
    servers.update()
    .where(or_(servers.c.current_process != 0, servers.c.id.in_(IDS)))
    .values(current_process=IN_USE)
)


class Exchange(NamedTuple):
    fleet: Fleet
    grants: list[Grant]
    spoken_for: list[str]


class Ledger:
    def __init__(self, mysql: MySQL, review_seconds: float) -> None:
        self._mysql = mysql
        self._review_seconds = review_seconds

    async def exchange(
        self, ended: Collection[str], tasks: Sequence[Task], fleet: Fleet, resting: Collection[int]
    ) -> Exchange:
        """End some leases and grant others, in one transaction under the ledger's lock."""

        async def work(link: AsyncConnection) -> Exchange:
            shared = (await link.execute(LOCK)).one()
            now = clock.now()
            if ended:
                await link.execute(END, {"ids": list(ended)})
            current = stored.fleet_in(await link.execute(SERVERS), shared, fleet.without_proxy)
            placement = Placement(current, resting, now)
            lease_ids = iter(lambda: secrets.token_hex(12), None)
            held = await self._held_for(link, tasks)
            grants, spoken_for = place(placement, tasks, held, lease_ids, now)
            afterwards = placement.fleet_afterwards()
            if grants:
                await link.execute(GRANT, [self._row(grant, now) for grant in grants])
                await link.execute(SAVE, {"counters": msgspec.json.encode(afterwards.counters)})
            if grants or ended:
                await link.execute(RECOUNT, {"ids": list({grant.server.id for grant in grants})})
            return Exchange(afterwards, grants, spoken_for)

        return await self._mysql.transaction(work)

    async def _held_for(self, link: AsyncConnection, tasks: Sequence[Task]) -> list[Held]:
        identities = [task.request.identity for task in tasks]
        return (
            [Held(*row) for row in await link.execute(HELD_FOR, {"ids": identities})]
            if tasks
            else []
        )

    def _row(self, grant: Grant, now: datetime) -> dict[str, object]:
        return {
            "id": grant.lease_id,
            "server_id": grant.server.id,
            "task_id": grant.task.id,
            "task_seq": grant.task.seq,
            "identity": grant.task.request.identity,
            "granted_at": now,
            "review_at": clock.after(now, self._review_seconds),
        }

    async def due_for_review(self, now: datetime, limit: int) -> list[Held]:
        due = HELD.where(leases.c.review_at <= now).order_by(leases.c.review_at).limit(limit)
        return [Held(*row) for row in await self._mysql.read(due)]

    async def reviewed(self, lease_ids: Sequence[str], now: datetime) -> None:
        again = clock.after(now, self._review_seconds)
        await self._mysql.write(
            leases.update().where(leases.c.id.in_(lease_ids)).values(review_at=again)
        )

    async def mark_down(self, server_id: int, reason: str) -> None:
        up = servers.update().where(servers.c.id == server_id, servers.c.down_since.is_(None))
        await self._mysql.write(up.values(down_since=clock.now(), down_reason=reason[:255]))

    async def mark_up(self, server_id: int) -> None:
        this = servers.update().where(servers.c.id == server_id)
        await self._mysql.write(this.values(down_since=None, down_reason=None))
