"""The order of a benchmark: one set of stores, and on it one system at a time."""

from pathlib import Path

import aiohttp
import httpx
import psutil

from bench.speed import scaling, systems
from bench.speed.arithmetic import best_pool
from bench.speed.backlog import Backlog
from bench.speed.load import Load, new_keywords
from bench.speed.peers import Peers
from bench.speed.race import race
from bench.speed.record import Record
from bench.speed.storage import Storage
from bench.speed.systems import Ground
from bench.speed.tally import BadRunError
from serpherd_cli.stack import StackError
from serpherd_cli.stack.stores import StorePrograms

SHARED_PARTS = {"uncached", "cached", "lone"}
FAILURES = (BadRunError, StackError, psutil.NoSuchProcess, aiohttp.ClientError, httpx.HTTPError)


async def run(folder: Path, record: Record) -> None:
    plan = record.plan
    turns = {"relay": _relay, "celery": _celery} if SHARED_PARTS & {*plan.only} else {}
    async with StorePrograms(folder / "stores") as stores, Storage(stores.urls) as storage:
        for name, turn in (turns | {"serpherd": _serpherd}).items():
            if name in plan.systems:
                await storage.empty_cache()
                try:
                    async with Peers() as peers:
                        await turn(Ground(folder, stores, peers, plan.slots), storage, record)
                except FAILURES as error:  # what it left undone would spoil its later runs
                    record.failures.append(f"{name}: {error!r}")
                    record.save()


async def _relay(ground: Ground, storage: Storage, record: Record) -> None:
    async with systems.relay(ground) as system, Load(ground, system) as load:
        await load.warm_up(record.plan.warm_tasks)
        await race(load, storage, record)


async def _celery(ground: Ground, storage: Storage, record: Record) -> None:
    pool, *others = pools = record.plan.celery_pool
    if others:
        pool = best_pool({each: await _try_pool(ground, each, record) for each in pools})
    record.celery_pool = pool
    async with systems.celery(ground, pool) as system, Load(ground, system) as load:
        await load.warm_up(record.plan.warm_tasks)
        await race(load, storage, record)


async def _try_pool(ground: Ground, pool: str, record: Record) -> tuple[float, float]:
    async with systems.celery(ground, pool) as system, Load(ground, system) as load:
        await load.warm_up(record.plan.trial_tasks // 5 + 1)
        keywords = new_keywords(record.plan.trial_tasks)
        uncached, cached = await load.rate(keywords), await load.rate(keywords, cached=True)
    record.add(f"trial uncached/{pool}", uncached, "celery")
    record.add(f"trial cached/{pool}", cached, "celery")
    return uncached, cached


async def _serpherd(ground: Ground, storage: Storage, record: Record) -> None:
    only = record.plan.only
    async with systems.serpherd(ground) as (system, fleet), Load(ground, system) as load:
        await load.warm_up(record.plan.warm_tasks)
        await race(load, storage, record)
        if "slots" in only:
            await scaling.slots(load, record)
        if "servers" in only:
            await scaling.servers(load, fleet, record)
        if "accept" in only:
            await scaling.accept(load, fleet, storage, record)
        if "backlog" in only:
            await Backlog(load, fleet, storage, record).measure()
