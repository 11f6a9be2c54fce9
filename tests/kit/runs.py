"""Finished runs of trackers, made without any store."""

import json
from datetime import UTC, datetime, timedelta

from serpherd_core.domain.tasks.answers import Answer
from serpherd_core.domain.tasks.events import Options, TaskCreated
from serpherd_core.domain.tasks.kinds import identity
from serpherd_core.domain.tasks.queries import KeywordQuery
from serpherd_core.domain.tasks.task import Task

NOW = datetime(2026, 1, 1, tzinfo=UTC)
QUERY = KeywordQuery("x", "google", "desktop")


def finished(day, data, query=QUERY, tracker="t", status=1):
    """A failed task if `data` is None."""
    at = NOW + timedelta(days=day)
    request = TaskCreated(1, query, identity(query), Options(tracker=tracker), 1, at)
    answer = None if data is None else Answer(status, json.dumps(data), at, at)
    phase = "completed" if answer else "failed"
    return Task(f"{day:024x}", request, at, phase=phase, finished_at=at, answer=answer)


def ranked_task(day, position, tracker="t", query=QUERY):
    """`position` is shop.example's: a number, None or "failed"."""
    links = [f"https://{'shop' if n == position else n}.example/" for n in range(1, 11)]
    data = {"organic": [{"position": n, "link": link} for n, link in enumerate(links, 1)]}
    return finished(day, None if position == "failed" else data, query, tracker)
