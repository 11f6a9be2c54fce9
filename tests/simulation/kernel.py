"""An asyncio loop on a made-up clock, with processes that stall and die as the seed decides."""

import asyncio
import contextvars
import selectors
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random

from serpherd_core.domain.times import after
from serpherd_core.runtime import clock

START = datetime(2027, 1, 1, tzinfo=UTC)
CRASH, STALL = 0.004, 0.004  # the chance of each at every step, while the storm lasts


@dataclass(eq=False)
class Process:
    """One life of one replica. Whatever it holds in memory dies with it."""

    name: str
    start: object
    entry: object = None  # what others call, once it has started
    is_dead: bool = False
    tasks: dict = field(default_factory=dict)


PROCESS = contextvars.ContextVar("process", default=None)  # None for clients and workers


class SkipsAhead(selectors.SelectSelector):
    """Where a real selector would wait, this one moves the time on."""

    seconds = 0.0

    def select(self, timeout=None):
        self.seconds += timeout
        return []


class Kernel(asyncio.SelectorEventLoop):
    def __init__(self, seed, storm_seconds):
        super().__init__(SkipsAhead())
        self.rng, self.crashes = Random(seed), 0
        self.after_step = lambda: None
        self._storm_seconds, self._living, self._outside = storm_seconds, [], set()
        self.set_task_factory(self._new_task)

    def time(self):
        return self._selector.seconds

    def now(self):
        return after(START, self.time())

    def mishap(self, chance):
        """Whether something goes wrong now. Nothing does once the storm is over."""
        return self.time() < self._storm_seconds and self.rng.random() < chance

    def is_dead(self):
        return bool((process := PROCESS.get()) and process.is_dead)

    async def step(self):
        """Comes before each read, write or call. Anything may happen first, even death."""
        if (process := PROCESS.get()) and not process.is_dead and self.mishap(CRASH):
            self._kill(process)
        if self.is_dead():
            raise asyncio.CancelledError
        await asyncio.sleep(self.rng.uniform(0.001, 8 if self.mishap(STALL) else 0.04))
        self.call_soon(self.after_step)

    def boot(self, name, start):
        """Start a replica. `start` is async, and gives what others call."""

        async def run():
            process.entry = await start()

        self._living.append(process := Process(name, start))
        self._spawn(run(), process)

    def outside(self, function, delay=0):
        """Run an async function later, in no process."""

        async def run():
            await asyncio.sleep(delay)
            await function()

        self._outside.add(task := self._spawn(run(), None))
        task.add_done_callback(self._outside.discard)

    async def call(self, name, request):
        """Have some replica run `request(its entry)`. None if it dies first, or none is up."""
        if not (replicas := [p for p in self._living if p.name == name and p.entry]):
            return None
        process = self.rng.choice(replicas)

        async def run():
            return await request(process.entry)

        await asyncio.wait([task := self._spawn(run(), process)])
        return None if task.cancelled() else task.result()

    def _spawn(self, coroutine, process):
        context = contextvars.Context()
        context.run(PROCESS.set, process)
        context.run(clock.SOURCE.set, self.now)
        return context.run(self.create_task, coroutine)

    def _new_task(self, loop, coroutine, **options):
        task = asyncio.Task(coroutine, loop=loop, **options)
        if process := PROCESS.get():
            process.tasks[task] = None
            task.add_done_callback(process.tasks.pop)
        return task

    def _kill(self, process):
        """Its `finally` blocks run, but the stores and the bus no longer listen to it."""
        self.crashes += 1
        process.is_dead = True
        self._living.remove(process)
        for task in process.tasks:
            task.cancel()
        self.call_later(self.rng.uniform(0.1, 2), self.boot, process.name, process.start)

    def shut_down(self):
        self._storm_seconds, self.boot, self.after_step = 0, lambda *_: None, lambda: None
        while tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.run_until_complete(asyncio.wait(tasks, timeout=1))
        self.close()
