"""Checks the log, the pools, the ledger and the deliveries against each other."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import func, select

from serpherd import clock
from serpherd.rules.stages import place
from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import Collection, Document, among, find
from serpherd.stores.tables import leases, servers
from serpherd_cli.repair.streams import all_tasks

PAGE = 1000
WAITS = ("ready", "backoff")  # time alone turns one into the other


class Mismatch(NamedTuple):
    subject: str  # the id of a task or a notice, or `server N`
    seq: int
    problem: str


class Rows(NamedTuple):
    """What the projections and the ledger hold for one task."""

    pooled: Document | None
    finished: Document | None
    delivery: Document | None
    leases: set[str]


def compare(task: Task | None, rows: Rows) -> Iterator[str]:
    if task is None:
        held = [name for name, row in rows._asdict().items() if row]
        yield from (f"has no events, but is in {name}" for name in held)
        return
    where = place(task, clock.now(), 0)
    if where and not rows.pooled:
        yield f"is {task.state}, but in no pool"
    elif rows.pooled and not where:
        yield f"is {task.state}, but still in its pool"
    elif where and rows.pooled:
        stage = rows.pooled.get("stage")
        if stage != where.stage and not (stage in WAITS and where.stage in WAITS):
            yield f"is {where.stage} in the log, but {stage} in its pool"
    listed = rows.finished["state"] if rows.finished else None
    if listed != (task.state if task.is_finished else None):
        yield f"is {task.state}, but finished_tasks has {listed or 'no row'}"
    if bool(task.deliver_at) != bool(rows.delivery):
        yield "owes a webhook that is not queued" if task.deliver_at else "has a spent delivery"
    held_in_log = {task.lease.id} if task.lease else set()
    yield from (f"holds lease {i}, which the ledger lacks" for i in held_in_log - rows.leases)
    yield from (
        f"no longer holds lease {i}, which the ledger has" for i in rows.leases - held_in_log
    )


async def _by_id(collections: Iterable[Collection], ids: Sequence[str]) -> dict[str, Document]:
    pages = [await find(collection, {"_id": among(ids)}) for collection in collections]
    return {str(document["_id"]): document for page in pages for document in page}


async def _check(stores: Backbone, ids: Sequence[str]) -> list[Mismatch]:
    mongo = stores.mongo
    tasks = await stores.log.load(ids)
    pooled = await _by_id(mongo.pools.values(), ids)
    finished, queued = await _by_id([mongo.finished], ids), await _by_id([mongo.deliveries], ids)
    notices = {notice.id: notice for notice in await stores.notices.load(ids)}
    held: dict[str, set[str]] = {each: set() for each in ids}
    for lease in await stores.mysql.read(leases.select().where(leases.c.task_id.in_(ids))):
        held[lease.task_id].add(lease.id)
    found = []
    for each in ids:
        if notice := notices.get(each):
            if bool(notice.deliver_at) != (each in queued):
                found.append(
                    Mismatch(each, len(notice.tries), "is a notice at odds with deliveries")
                )
            continue
        task = tasks.get(each)
        rows = Rows(pooled.get(each), finished.get(each), queued.get(each), held[each])
        found += [
            Mismatch(each, task.seq if task else 0, problem) for problem in compare(task, rows)
        ]
    return found


async def _check_servers(stores: Backbone) -> list[Mismatch]:
    in_use = select(func.count()).where(leases.c.server_id == servers.c.id).scalar_subquery()
    rows = await stores.mysql.read(select(servers.c.id, servers.c.current_process, in_use))
    return [
        Mismatch(f"server {server}", 0, f"has current_process {counted}, but {actual} leases")
        for server, counted, actual in rows
        if (counted or 0) != actual
    ]


async def _every_id(stores: Backbone) -> AsyncIterator[list[str]]:
    """Every task in the log; then whatever the other stores name that the log does not."""
    mongo = stores.mongo
    async for tasks in all_tasks(stores):
        yield [task.id for task in tasks]
    for collection in (*mongo.pools.values(), mongo.finished, mongo.deliveries):
        cursor = collection.find({}, ["_id"])
        while page := [str(row["_id"]) for row in await cursor.to_list(PAGE)]:
            logged = await mongo.events.distinct("task", {"task": among(page), "seq": 1})
            yield list(set(page) - set(map(str, logged)))
    yield [row.task_id for row in await stores.mysql.read(select(leases.c.task_id).distinct())]
    yield [notice.id for notice in await stores.notices.pending()]


async def audit(stores: Backbone, settle_seconds: float) -> list[Mismatch]:
    """The mismatches that last. Stores are written one after another, so brief ones are normal."""
    suspects: set[Mismatch] = set()
    async for ids in _every_id(stores):
        suspects.update(await _check(stores, ids))
    for _ in range(int(settle_seconds) + 1 if suspects else 0):
        await asyncio.sleep(min(settle_seconds, 1))
        ids = sorted({each.subject for each in suspects})
        again = [await _check(stores, ids[at : at + PAGE]) for at in range(0, len(ids), PAGE)]
        if not (suspects := suspects & {each for page in again for each in page}):
            break
    return sorted(suspects) + await _check_servers(stores)
