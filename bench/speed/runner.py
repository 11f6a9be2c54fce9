"""Runs the benchmark: starts one set of stores, and measures each system on it in turn."""

from pathlib import Path

import aiohttp
import httpx
import psutil

from bench.speed import scaling, systems
from bench.speed.backlog import BacklogBench
from bench.speed.comparison import compare
from bench.speed.fake_peers import FakePeers
from bench.speed.load import Load, new_keywords
from bench.speed.record import BenchRecord
from bench.speed.stats import best_pool
from bench.speed.store_probe import StoreProbe
from bench.speed.systems import Testbed
from bench.speed.tally import BadRunError
from serpherd_cli.stack import StackError
from serpherd_cli.stack.stores import StorePrograms

SHARED_PARTS = {"uncached", "cached", "lone"}
FAILURES = (BadRunError, StackError, psutil.NoSuchProcess, aiohttp.ClientError, httpx.HTTPError)


async def run(folder: Path, record: BenchRecord) -> None:
    plan = record.plan
    turns = {"relay": _relay, "celery": _celery} if SHARED_PARTS & {*plan.only} else {}
    async with StorePrograms(folder / "stores") as stores, StoreProbe(stores.urls) as probe:
        for name, turn in (turns | {"serpherd": _serpherd}).items():
            if name in plan.systems:
                await probe.empty_cache()
                try:
                    async with FakePeers() as peers:
                        await turn(Testbed(folder, stores, peers, plan.slots), probe, record)
                except FAILURES as error:  # skip its other runs: leftover tasks would skew them
                    record.failures.append(f"{name}: {error!r}")
                    record.save()


async def _relay(testbed: Testbed, probe: StoreProbe, record: BenchRecord) -> None:
    async with systems.relay(testbed) as system, Load(testbed, system) as load:
        await load.warm_up(record.plan.warm_tasks)
        await compare(load, probe, record)


async def _celery(testbed: Testbed, probe: StoreProbe, record: BenchRecord) -> None:
    pool, *others = pools = record.plan.celery_pool
    if others:
        pool = best_pool({each: await _try_pool(testbed, each, record) for each in pools})
    record.celery_pool = pool
    async with systems.celery(testbed, pool) as system, Load(testbed, system) as load:
        await load.warm_up(record.plan.warm_tasks)
        await compare(load, probe, record)


async def _try_pool(testbed: Testbed, pool: str, record: BenchRecord) -> tuple[float, float]:
    async with systems.celery(testbed, pool) as system, Load(testbed, system) as load:
        await load.warm_up(record.plan.trial_tasks // 5 + 1)
        keywords = new_keywords(record.plan.trial_tasks)
        uncached, cached = await load.rate(keywords), await load.rate(keywords, cached=True)
    record.add(f"trial uncached/{pool}", uncached, "celery")
    record.add(f"trial cached/{pool}", cached, "celery")
    return uncached, cached


async def _serpherd(testbed: Testbed, probe: StoreProbe, record: BenchRecord) -> None:
    only = record.plan.only
    async with systems.serpherd(testbed) as (system, fleet), Load(testbed, system) as load:
        await load.warm_up(record.plan.warm_tasks)
        await compare(load, probe, record)
        if "slots" in only:
            await scaling.slots(load, record)
        if "servers" in only:
            await scaling.servers(load, fleet, record)
        if "accept" in only:
            await scaling.accept(load, fleet, probe, record)
        if "backlog" in only:
            await BacklogBench(load, fleet, probe, record).measure()
