"""The measures that all three systems take: uncached, cached and a lone task."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from statistics import median

from bench.speed import profiling
from bench.speed.load import Load, new_keywords
from bench.speed.record import BenchRecord
from bench.speed.store_probe import StoreProbe

PAUSE_SECONDS = 0.05


async def compare(load: Load, probe: StoreProbe, record: BenchRecord) -> None:
    plan = record.plan
    tasks = plan.celery_tasks if load.system.name == "celery" else plan.tasks
    for _ in range(plan.runs if {"uncached", "cached"} & {*plan.only} else 0):
        keywords = new_keywords(tasks)
        await _throughput("uncached", keywords, load, probe, record)  # it fills the cache too
        if "cached" in plan.only:
            await _throughput("cached", keywords, load, probe, record)
    for _ in range(plan.runs if "lone" in plan.only else 0):
        record.add("lone ms", await _lone(load, plan.lone_tasks) * 1000, load.system.name)


async def _throughput(
    measure: str, keywords: list[str], load: Load, probe: StoreProbe, record: BenchRecord
) -> None:
    name, each = load.system.name, 1 / len(keywords)
    before = await probe.sizes()
    async with _profiled(measure, load, record):
        meter = load.meter()
        rate = await load.rate(keywords, cached=measure == "cached")
        spent = meter.spent()
    record.add(measure, rate, name)
    record.add_group(f"{measure} cpu ms", spent, 1000 * each, name)
    if name == "serpherd":
        grown = {kind: size - before[kind] for kind, size in (await probe.sizes()).items()}
        record.add_group(f"{measure} bytes", grown, each)


def _profiled(measure: str, load: Load, record: BenchRecord) -> AbstractAsyncContextManager[None]:
    if not record.plan.profile or load.system.name != "serpherd":
        return nullcontext()
    stem = Path(record.plan.profile, f"{measure}-{len(record.runs(measure)) + 1}")
    return profiling.recording(load.system.pids, stem)


async def _lone(load: Load, tasks: int) -> float:
    """The median seconds from request to webhook, with nothing else going on."""
    times = []
    for keyword in new_keywords(tasks):
        times.append((await load.run([keyword]))[0])
        await asyncio.sleep(PAUSE_SECONDS)
    return median(times)
