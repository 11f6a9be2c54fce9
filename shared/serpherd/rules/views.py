"""Tasks and events as clients see them. `serpherd.models` describes the same shapes."""

from datetime import datetime
from typing import Any

import msgspec

from serpherd import ids
from serpherd.rules.events import Event
from serpherd.rules.queries import fields_of, kind_of
from serpherd.rules.task import Task

# Answers are on the task already; the rest tell of other users' tasks or of proxies.
HIDDEN = frozenset({"answer", "leader", "proxy_id", "identity", "owner", "query", "options"})


def _embedded(text: str | None) -> msgspec.Raw | None:
    return None if text is None else msgspec.Raw(text)


def task_view(task: Task, waiting: dict[str, str] | None = None) -> dict[str, Any]:
    query, options = task.request.query, task.request.options
    answer, failure = task.answer, task.failure
    return {
        "task_id": task.id,
        "batch_id": ids.batch_of(task.id),
        "kind": kind_of(query),
        "state": task.state,
        **fields_of(query),
        "webhook_url": options.webhook_url,
        "batch_webhook_url": options.batch_webhook_url,
        "priority": options.priority,
        "max_age": options.max_age,
        "tags": options.tags,
        "metadata": _embedded(options.metadata),
        "searched": task.searched,
        "cached": task.cached,
        "result_status": answer.result_status if answer else task.last_status,
        "search_data": _embedded(answer.search_data) if answer else None,
        "created_at": task.created_at,
        "finished_at": task.finished_at,
        "scraped_at": answer.scraped_at if answer else None,
        "error": {"code": failure.code, "message": failure.message} if failure else None,
        "waiting": waiting,
    }


def event_view(event: Event, at: datetime) -> dict[str, Any]:
    details = {k: v for k, v in msgspec.structs.asdict(event).items() if k not in HIDDEN}
    return {"type": type(event).__name__, "at": at, **details}


def webhook_body(kind: str, at: datetime | None, data: object) -> bytes:
    return msgspec.json.encode({"type": kind, "timestamp": at, "data": data})
