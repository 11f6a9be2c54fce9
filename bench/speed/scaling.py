"""Measures how Serpherd scales: busy slots, many servers, many users and a large request."""

import itertools
import math
import time

import msgspec

from bench.speed.fleet import FakeFleet
from bench.speed.load import Load, new_keywords
from bench.speed.plan import SERVERS, USERS_SERVERS
from bench.speed.record import BenchRecord
from bench.speed.stats import busy_share
from bench.speed.store_probe import StoreProbe
from bench.speed.tally import BadRunError

TASK_SECONDS = 1
REQUEST_SIZES = (1000, 10_000)


async def slots(load: Load, fleet: FakeFleet, record: BenchRecord) -> None:
    plan = record.plan
    for _ in range(plan.runs):
        for way in ("pulled", "pushed"):
            await fleet.replace(SERVERS, plan.slots // SERVERS, pull=way == "pulled")
            await load.warm_up(plan.warm_tasks)
            keywords = new_keywords(plan.slots * (plan.slot_rounds + 2))
            tally = (await load.run(keywords, task_seconds=TASK_SECONDS))[1]
            record.add(f"{way} busy %", 100 * busy_share(tally.starts, TASK_SECONDS, plan.slots))
            await load.meter().until_quiet()


async def users(load: Load, fleet: FakeFleet, record: BenchRecord) -> None:
    """Compare one user with many, who send the same requests between them."""
    plan, everyone = record.plan, await fleet.add_users(record.plan.users)
    await fleet.replace(USERS_SERVERS, math.ceil(plan.slots / USERS_SERVERS))
    await load.warm_up(plan.warm_tasks)
    each = max(2, plan.window_tasks // plan.users)
    for _ in range(plan.runs):
        for measure, keys in (("many users", everyone), ("one user", [load.system.key])):
            load.keys = itertools.cycle(keys)
            record.add(measure, await load.rate(new_keywords(plan.window_tasks), each=each))


async def servers(load: Load, fleet: FakeFleet, record: BenchRecord) -> None:
    """Compare few servers with many. Both fleets have the same total of slots."""
    plan = record.plan
    total = plan.servers * math.ceil(plan.slots / plan.servers)
    for _ in range(plan.runs):  # by turns, since a shared machine's speed drifts
        for measure, count in (("few servers", SERVERS), ("many servers", plan.servers)):
            await fleet.replace(count, math.ceil(total / count))
            await load.warm_up(plan.warm_tasks)
            rate = await load.rate(new_keywords(plan.window_tasks))
            if (used := len(load.peers.tally.servers)) < min(count, plan.window_tasks):
                raise BadRunError(f"only {used} of {count} servers got a task")
            record.add(measure, rate)


async def accept(load: Load, fleet: FakeFleet, probe: StoreProbe, record: BenchRecord) -> None:
    """Time large requests, with no server, so that running tasks does not slow accepting them."""
    await fleet.clear()
    for _ in range(record.plan.runs):
        for size in REQUEST_SIZES:
            keywords, began = new_keywords(size), time.perf_counter()
            answer = await load.request(keywords)
            seconds = time.perf_counter() - began
            await probe.until_in_lanes()
            batch_id = msgspec.json.decode(answer)["batch_id"]
            batch = msgspec.json.decode(await load.post(f"/batches/{batch_id}/cancel"))
            if batch["counts"]["cancelled"] != size:
                raise BadRunError(f"a request of {size} tasks left a batch of {batch['counts']}")
            record.add(f"accept {size} s", seconds)
            await load.meter().until_quiet()
