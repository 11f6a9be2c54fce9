"""The connection to Redis. Nothing waits for it: while it is down, each call gives None."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

import structlog
from redis import asyncio as driver
from redis.exceptions import RedisError

log = structlog.get_logger()
T = TypeVar("T")

REST_SECONDS = 1  # after a failure, so that a hanging Redis does not slow every batch


class Redis:
    def __init__(self, url: str) -> None:
        self.client = driver.Redis.from_url(url, socket_timeout=2, socket_connect_timeout=1)
        self._resting_until = 0.0

    async def if_up(self, call: Callable[[], Awaitable[T]]) -> T | None:
        if time.monotonic() < self._resting_until:
            return None
        for _ in range(2):  # the first try may meet a connection from before a restart
            try:
                return await call()
            except (RedisError, OSError) as error:
                reason = type(error).__name__
                await self.client.connection_pool.disconnect(inuse_connections=False)
        log.warning("running without Redis", reason=reason)
        self._resting_until = time.monotonic() + REST_SECONDS
        return None

    async def ping(self) -> bool:
        return bool(await self.if_up(self.client.ping))

    async def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        values = await self.if_up(lambda: self.client.mget(keys)) or [None] * len(keys)
        return [value if isinstance(value, bytes) else None for value in values]

    async def set_many(self, values: Mapping[str, bytes], seconds: float) -> None:
        async def write() -> None:
            pipeline = self.client.pipeline(transaction=False)
            for key, value in values.items():
                pipeline.execute_command("SET", key, value, "PX", max(1, round(seconds * 1000)))
            await pipeline.execute()

        await self.if_up(write)

    async def count(self, key: str, window_seconds: int) -> tuple[int, float] | None:
        """Add one to a rate limit's window. Gives its count, and the seconds until it ends."""

        async def add() -> tuple[int, float]:
            steps = self.client.pipeline()
            steps.incr(key)
            steps.expire(key, window_seconds, nx=True)
            steps.pttl(key)
            count, _, milliseconds = await steps.execute()
            return count, milliseconds / 1000

        return await self.if_up(add)

    async def reset(self, key: str) -> None:
        await self.if_up(lambda: self.client.delete(key))
