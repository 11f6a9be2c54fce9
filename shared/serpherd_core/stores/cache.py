"""Answers in Redis. While Redis is down, every look-up is a miss and every fill is dropped."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec import Raw, Struct

from serpherd_core.domain.tasks.answers import Answer, covers, narrow_answer
from serpherd_core.domain.tasks.lifecycle import may_reuse
from serpherd_core.domain.tasks.queries import AnchorQuery, key_set
from serpherd_core.domain.tasks.task import Task
from serpherd_core.stores.redis import Redis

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
    return narrow_answer(answer, crawl, query) if covers(crawl, query) else None


class Cache:
    def __init__(self, redis: Redis, seconds: float) -> None:
        self._redis, self._seconds = redis, seconds

    async def look_up(self, tasks: Sequence[Task]) -> dict[str, Answer]:
        """The answers that these tasks can use, by task id."""
        wanted = [(task, key) for task in tasks for key in keys_for(task)]
        if not wanted:
            return {}
        values = await self._redis.get_many([key for _, key in wanted])
        answers: dict[str, Answer] = {}
        for (task, _), value in zip(wanted, values, strict=True):
            answer = decode(task, value) if value else None
            if answer and may_reuse(task, answer):
                answers.setdefault(task.id, answer)
        return answers

    async def fill(self, answers: Sequence[tuple[Task, Answer]]) -> None:
        values: dict[str, bytes] = {}
        for task, answer in answers:
            values |= dict.fromkeys(keys_for(task), encode(task, answer))
        if values:
            await self._redis.set_many(values, self._seconds)
