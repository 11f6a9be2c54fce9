"""Answers in Redis. While Redis is down, every look-up is a miss and every fill is dropped."""

import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec
import structlog
from msgspec import Raw, Struct
from redis.asyncio import Redis
from redis.exceptions import RedisError

from serpherd.rules.answers import Answer, covers, tailor
from serpherd.rules.lifecycle import may_reuse
from serpherd.rules.queries import AnchorQuery, key_set
from serpherd.rules.task import Task

log = structlog.get_logger()
T = TypeVar("T")

REST_SECONDS = 1  # after a failure, so that a hanging Redis does not slow every batch
NULL = Raw(b"null")


class Cached(Struct, omit_defaults=True):
    """A value in Redis. It names its own query, since an anchor key alone can be ambiguous."""

    identity: str
    result_status: int
    search_data: Raw
    began_at: datetime
    scraped_at: datetime
    domain: str = ""
    anchor_key: tuple[str, ...] = ()
    url: str | None = None
    target: str | None = None


DECODER = msgspec.json.Decoder(Cached)


def keys_for(task: Task) -> list[str]:
    query = task.request.query
    if not isinstance(query, AnchorQuery):
        return [f"serp:{task.request.identity}"]
    parts = [
        part.replace("%", "%25").replace("_", "%5F") for part in (query.domain, *key_set(query))
    ]
    return ["_".join(parts), f"{parts[0]}_anchor_text"]


def encode(task: Task, answer: Answer) -> bytes:
    query = task.request.query
    crawl = msgspec.structs.asdict(query) if isinstance(query, AnchorQuery) else {}
    data = NULL if answer.search_data is None else Raw(answer.search_data)
    times = answer.began_at, answer.scraped_at
    value = Cached(task.request.identity, answer.result_status, data, *times, **crawl)
    return msgspec.json.encode(value)


def decode(task: Task, value: bytes) -> Answer | None:
    """The answer that a value holds for this task, if it holds one."""
    try:
        cached = DECODER.decode(value)
    except msgspec.DecodeError:  # some other program's value
        return None
    data = None if cached.search_data == NULL else str(cached.search_data, "utf-8")
    answer = Answer(cached.result_status, data, cached.began_at, cached.scraped_at)
    query = task.request.query
    if not isinstance(query, AnchorQuery):
        return answer if cached.identity == task.request.identity else None
    crawl = AnchorQuery(cached.domain, cached.anchor_key, cached.url, cached.target)
    return tailor(answer, crawl, query) if covers(crawl, query) else None


class Cache:
    def __init__(self, url: str, seconds: float) -> None:
        self.redis: Redis = Redis.from_url(url, socket_timeout=2, socket_connect_timeout=1)
        self._life_ms = max(1, round(seconds * 1000))
        self._resting_until = 0.0

    async def if_up(self, call: Callable[[], Awaitable[T]]) -> T | None:
        if time.monotonic() < self._resting_until:
            return None
        for _ in range(2):  # the first try may meet a connection from before a restart
            try:
                return await call()
            except (RedisError, OSError) as error:
                reason = type(error).__name__
                await self.redis.connection_pool.disconnect(inuse_connections=False)
        log.warning("running without Redis", reason=reason)
        self._resting_until = time.monotonic() + REST_SECONDS
        return None

    async def look_up(self, tasks: Sequence[Task]) -> dict[str, Answer]:
        """The answers that these tasks can use, by task id."""
        wanted = [(task, key) for task in tasks for key in keys_for(task)]
        if not wanted:
            return {}
        values = await self.if_up(lambda: self.redis.mget([key for _, key in wanted]))
        answers: dict[str, Answer] = {}
        for (task, _), value in zip(wanted, values or (), strict=False):
            answer = decode(task, value) if isinstance(value, bytes) else None
            if answer and may_reuse(task, answer):
                answers.setdefault(task.id, answer)
        return answers

    async def fill(self, answers: Sequence[tuple[Task, Answer]]) -> None:
        async def write() -> None:
            pipeline = self.redis.pipeline(transaction=False)
            for task, answer in answers:
                value = encode(task, answer)
                for key in keys_for(task):
                    pipeline.execute_command("SET", key, value, "PX", self._life_ms)
            await pipeline.execute()

        if answers:
            await self.if_up(write)
