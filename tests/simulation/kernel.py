"""Runs coroutines on a made-up clock, in an order that the seed alone decides."""

import heapq
import types
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from random import Random

from serpherd.clock import after

START = datetime(2027, 1, 1, tzinfo=UTC)
CRASH, STALL = 0.006, 0.006  # the chance of each at every step, while the storm lasts


@types.coroutine
def sleep(seconds):
    yield seconds


def step():
    """Comes before each read, write or call. Anything may happen first, even this one's death."""
    return sleep(None)


@dataclass(eq=False)
class Process:
    """One life of one replica. Whatever `service` holds in memory dies with it."""

    name: str
    service: object
    jobs: list = field(default_factory=list)


@dataclass(eq=False)
class Job:
    coroutine: object
    process: Process | None  # clients, workers and the broker have none, and are never killed
    done: bool = False
    result: object = None


class Kernel:
    def __init__(self, seed, storm_seconds):
        self.rng = Random(seed)
        self.seconds, self.now = 0.0, START
        self.crashes = 0
        self._storm_seconds = storm_seconds
        self._agenda, self._order = [], count()
        self._factories = {}
        self._living = []
        self._current = None

    def mishap(self, chance):
        """Whether something goes wrong now. Nothing does once the storm is over."""
        return self.seconds < self._storm_seconds and self.rng.random() < chance

    def boot(self, name, factory):
        """Start a replica. Its `loops` map each function to the seconds between its runs."""
        self._factories[name] = factory
        self._living.append(process := Process(name, factory()))
        for function, period in process.service.loops.items():
            self._start(self._repeat(function, period), process, self.rng.uniform(0, period))

    def spawn(self, coroutine):
        """Run in the background, in the caller's process."""
        self._start(coroutine, self._current)

    def spawn_outside(self, coroutine, delay=0):
        self._start(coroutine, None, delay)

    async def call(self, name, request):
        """Have some replica run `request(service)`. None if it dies first, or none is up."""
        replicas = [process for process in self._living if process.name == name]
        if not replicas:
            return None
        process = self.rng.choice(replicas)
        job = self._start(request(process.service), process)
        while not job.done:
            await sleep(0.1)
        return job.result

    def advance(self):
        """Run the next job up to its next `await`."""
        self.seconds, _, job = heapq.heappop(self._agenda)
        if job.done:
            return
        self.now, self._current = after(START, self.seconds), job.process
        try:
            pause = job.coroutine.send(None)
        except StopIteration as end:
            job.done, job.result = True, end.value
            return
        if pause is None:
            if job.process and self.mishap(CRASH):
                self._kill(job.process)
            pause = self.rng.uniform(0.001, 8 if self.mishap(STALL) else 0.04)
        self._schedule(job, pause)

    def close(self):
        for _, _, job in self._agenda:
            job.coroutine.close()

    def _start(self, coroutine, process, delay=0):
        job = Job(coroutine, process)
        if process:
            process.jobs = [*(each for each in process.jobs if not each.done), job]
        self._schedule(job, delay)
        return job

    def _schedule(self, job, delay):
        heapq.heappush(self._agenda, (self.seconds + delay, next(self._order), job))

    async def _repeat(self, function, period):
        while True:
            await function()
            await sleep(period)

    def _kill(self, process):
        async def restart():
            self.boot(process.name, self._factories[process.name])

        self.crashes += 1
        self._living.remove(process)
        for job in process.jobs:
            job.done = True
            job.coroutine.close()
        self.spawn_outside(restart(), self.rng.uniform(0.1, 2))
