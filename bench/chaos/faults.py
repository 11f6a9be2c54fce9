"""What goes wrong, and when."""

import asyncio
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import aio_pika
from redis.asyncio import Redis

from serpherd_cli.stack.services import SERVICES
from serpherd_cli.stack.stack import Stack
from serpherd_core.messaging.routing import SUBSCRIPTIONS, queue_of
from tests.kit.waiting import until

STORES = ("rabbitmq", "mongodb", "mysql", "redis")
TARGETS = (*SERVICES, *STORES)
SECONDS_APART = 3.5  # on average. A restart can take longer, so outages overlap.
RETURN_SECONDS = 60  # for the last victim to answer again


class Kill(NamedTuple):
    at: float
    target: str
    replica: int | None  # None kills them all
    down_seconds: float

    def __str__(self) -> str:
        who = self.target if self.replica is None else f"one {self.target}"
        return f"kill -9 {who}" + (f", down {self.down_seconds:.1f} s" if self.down_seconds else "")


def duration(kills: int) -> float:
    return (kills + 1) * SECONDS_APART


def plan(rng: Random, kills: int) -> list[Kill]:
    """Every target once; the rest at random, and a service twice as often as a store."""
    targets = [*TARGETS, *rng.choices((*SERVICES, *TARGETS), k=kills - len(TARGETS))]
    rng.shuffle(targets)
    planned = []
    for number, target in enumerate(targets):
        at = (number + 0.5 + rng.random()) * SECONDS_APART
        if target in SERVICES and rng.random() < 0.6:
            planned.append(Kill(at, target, rng.randrange(2), 0))
        else:
            planned.append(Kill(at, target, None, rng.choice((0, rng.uniform(1, 4)))))
    return planned


class Saboteur:
    def __init__(self, stack: Stack, in_flight: Callable[[], int], say: Callable[[str], None]):
        self._stack = stack
        self._in_flight = in_flight
        self._say = say
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # the dead cannot die
        self._began = time.monotonic()
        self.kills: list[tuple[Kill, int]] = []  # each with the tasks in flight at that moment

    async def inflict(self, kills: list[Kill]) -> None:
        seconds = duration(len(kills))
        async with asyncio.timeout(seconds + RETURN_SECONDS):
            await asyncio.gather(self._wipe(seconds / 2), *map(self._kill, kills))

    async def _kill(self, kill: Kill) -> None:
        await asyncio.sleep(kill.at)
        async with self._turns[kill.target]:
            pids = await until(lambda: self._stack.info.pids[kill.target])
            self.kills.append((kill, self._in_flight()))
            self._tell(str(kill))
            if kill.replica is None:
                async with self._stack.outage(kill.target):
                    await asyncio.sleep(kill.down_seconds)
            else:
                os.kill(pid := pids[kill.replica % len(pids)], signal.SIGKILL)
                await until(lambda: pid not in self._stack.info.pids[kill.target])

    async def _wipe(self, at: float) -> None:
        await asyncio.sleep(at)
        info = self._stack.info
        async with self._turns["rabbitmq"], self._turns["redis"]:
            self._tell("delete the queues and flush Redis")
            async with await aio_pika.connect(info.amqp_url) as broker, broker.channel() as channel:
                for service in SUBSCRIPTIONS:
                    await channel.queue_delete(queue_of(service).name)
            async with Redis.from_url(info.redis_url) as redis:
                await redis.flushall()

    def _tell(self, what: str) -> None:
        self._say(f"{time.monotonic() - self._began:6.1f} s  {what}; {self._in_flight()} in flight")
