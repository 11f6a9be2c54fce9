"""The routes for batches: the tasks of one request."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Response

from serpherd import ids, models
from serpherd.models.rows import rows_of, sections
from serpherd.rules import lifecycle
from serpherd.rules.task import Task
from serpherd.rules.views import task_view
from serpherd.stores import finished
from serpherd.stores.mongo import in_batch
from serpherd.web.bodies import json_response
from serpherd_ingest import spreadsheet
from serpherd_ingest.access import Caller, Stores, router
from serpherd_ingest.tasks import reading

routes = router("batches")

TASK_COLUMNS = (
    *("task_id", "state", "keyword", "engine", "device", "domain"),
    *("cached", "result_status", "scraped_at", "error"),
)
RESULT_COLUMNS = ("position", "title", "link", "snippet", "key", "page", "text", "rel")


async def _member(batch_id: str, caller: Caller, stores: Stores) -> Task:
    return await reading.batch_member(stores, caller.id, batch_id)


Member = Annotated[Task, Depends(_member)]


@routes.get("/batches/{batch_id}", response_model=models.Batch)
async def get_batch(member: Member, stores: Stores) -> Response:
    return json_response(await finished.batch_view(stores.mongo, member))


@routes.post("/batches/{batch_id}/cancel", response_model=models.Batch)
async def cancel_batch(member: Member, stores: Stores) -> Response:
    """Cancel every task of the batch that has not finished."""
    unfinished = {"_id": in_batch(ids.batch_of(member.id)), "stage": {"$ne": "settling"}}
    while task_ids := await stores.log.pools.ids(unfinished, limit=1000):
        await stores.log.apply(lifecycle.cancel, task_ids)
    return await get_batch(member, stores)


@routes.get("/batches/{batch_id}/export", response_class=Response)
async def export_batch(
    member: Member, stores: Stores, format: spreadsheet.Format = "csv"
) -> Response:
    """CSV has a row for each result or match; JSON Lines has a line for each task."""
    batch_id = ids.batch_of(member.id)

    async def pages() -> AsyncIterator[spreadsheet.Rows]:
        async for tasks in reading.batch_pages(stores, member.request.owner, batch_id):
            if format == "csv":
                yield [row for task in tasks for row in _rows(task)]
            else:
                yield await reading.views(stores, tasks)

    columns = (*TASK_COLUMNS, "section", *RESULT_COLUMNS)
    return spreadsheet.export(f"batch-{batch_id}", format, columns, pages())


def _rows(task: Task) -> Iterator[dict[str, Any]]:
    """At least one, so that a task without results is not missing from the file."""
    about = task_view(task) | {"error": task.failure and task.failure.message}
    data = msgspec.json.decode((task.answer and task.answer.search_data) or "{}")
    results = [(name, row) for name, rows in sections(data).items() for row in rows]
    for section, result in results or [("", {})]:
        yield about | {"section": section} | {name: result.get(name) for name in RESULT_COLUMNS}
        for sitelink in rows_of(result.get("sitelinks")):
            found = {"position": result.get("position"), "section": "sitelinks"}
            yield about | found | {name: sitelink[name] for name in ("title", "link")}
