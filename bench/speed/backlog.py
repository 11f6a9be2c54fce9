"""Serpherd under a backlog: throughput, idle CPU and memory.

Every task has the same owner, engine and priority, so the backlog is in the lane being drained.
Between runs the workers hold on to their tasks, which leaves no slot free.
"""

import asyncio
import time

import msgspec

from bench.speed import cloning
from bench.speed.fake_peers import STALL_SECONDS
from bench.speed.fleet import FakeFleet
from bench.speed.load import Load, new_keywords
from bench.speed.plan import FILL_KEYWORDS, SERVERS
from bench.speed.record import BenchRecord
from bench.speed.store_probe import StoreProbe
from bench.speed.tally import BadRunError

FILL_STEP = 100_000
MEMORY_SAMPLES = 100


class BacklogBench:
    def __init__(
        self, load: Load, fleet: FakeFleet, probe: StoreProbe, record: BenchRecord
    ) -> None:
        self._load, self._fleet, self._probe, self._record = load, fleet, probe, record
        self._peers, self._plan = load.peers, record.plan

    async def prepare(self, measure: str, size: int) -> None:
        """It leaves the backlog behind, so no other measure can follow on this stack."""
        self._measure, self._size = measure, size
        await self._fill(measure, size)
        await self._drain(size, self._plan.warm_tasks)

    async def take_turn(self) -> None:
        self._record.add(self._measure, await self._drain(self._size, self._plan.window_tasks))

    async def idle_and_soak(self) -> None:
        await self._wait_until_full()
        for _ in range(self._plan.runs):
            await self._idle()
        if self._plan.soak_minutes > 0:
            await self._soak(self._plan.soak_minutes * 60)

    async def _fill(self, measure: str, size: int) -> None:
        """Fill the backlog with no server registered, since a fill can outlast a lease."""
        await self._fleet.clear()
        held = self._peers.held
        self._peers.begin()
        await self._peers.webhooks(held)
        await self._load.meter().until_quiet()
        before, began = await self._probe.sizes(), time.perf_counter()
        if added := await self._clone(size) + await self._top_up(size):
            self._record.add(f"{measure} fill rate", added / (time.perf_counter() - began))
            grown = {k: now - before[k] for k, now in (await self._probe.sizes()).items()}
            self._record.add_group(f"{measure} bytes", grown, 1 / added)
        self._peers.begin(allowance=0)
        await self._fleet.replace(SERVERS, self._plan.slots // SERVERS)

    async def _clone(self, size: int) -> int:
        if (missing := size - await self._probe.waiting()) <= FILL_STEP:
            return 0
        (task,) = msgspec.json.decode(await self._load.request([cloning.keyword(0)]))["tasks"]
        await self._probe.until_in_lanes()
        await cloning.clone(self._fleet.settings.mongo_url, task["task_id"], missing)
        return missing

    async def _top_up(self, size: int) -> int:
        missing = max(0, size - await self._probe.waiting())
        for done in range(0, missing, FILL_STEP):
            await self._load.submit(new_keywords(min(FILL_STEP, missing - done)), FILL_KEYWORDS)
            await self._probe.until_in_lanes()
        return missing

    async def _wait_until_full(self) -> None:
        """Wait until every slot is taken and nothing moves."""
        give_up_at = time.monotonic() + STALL_SECONDS
        while self._peers.held < self._plan.slots:
            if time.monotonic() > give_up_at:
                raise BadRunError(f"only {self._peers.held} of {self._plan.slots} slots were used")
            await asyncio.sleep(0.05)
        await self._load.meter().until_quiet()
        self._peers.tally.verify(self._peers.tally.answered, dispatches=None)

    async def _drain(self, size: int, tasks: int) -> float:
        """Tasks a second while that many finish, and at least `size` wait throughout."""
        await self._top_up(size + tasks + self._plan.slots)
        await self._wait_until_full()
        began = time.perf_counter()
        tally = self._peers.begin(allowance=tasks)
        await self._peers.webhooks(tasks)
        await self._wait_until_full()
        tally.verify(tally.answered, dispatches=tasks)
        return tasks / (tally.last_webhook_at - began)

    async def _idle(self) -> None:
        tally, meter = self._peers.begin(allowance=0), self._load.meter()
        await asyncio.sleep(seconds := self._plan.idle_seconds)
        spent = meter.spent()
        tally.verify(set(), dispatches=0)
        services = sum(spent[name] for name in self._load.system.pids)
        self._record.add("idle %", 100 * services / seconds)
        self._record.add_group("idle cpu %", spent, 100 / seconds)

    async def _soak(self, seconds: float) -> None:
        """Drain at full speed and add a task for each that ends, while sampling memory."""
        tally, meter, began = self._peers.begin(), self._load.meter(), time.perf_counter()
        samples: list[dict[str, float]] = []
        added = 0
        while (elapsed := time.perf_counter() - began) < seconds:
            if len(samples) <= MEMORY_SAMPLES * elapsed / seconds:
                samples.append(meter.megabytes())
            if len(tally.delivered) - added >= FILL_KEYWORDS:
                await self._load.request(new_keywords(FILL_KEYWORDS))
                added += FILL_KEYWORDS
            else:
                await asyncio.sleep(0.1)
        rate = len(tally.delivered) / elapsed
        self._peers.allow(0)
        await self._peers.webhooks(len(tally.answered))
        await self._wait_until_full()
        self._record.add("soak", rate)
        for sample in samples:
            self._record.add_group("memory MB", sample)
