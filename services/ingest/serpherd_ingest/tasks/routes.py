"""The routes for tasks."""

from typing import Annotated, Any

from fastapi import Depends, Query, Response
from msgspec.structs import replace

from serpherd import models
from serpherd.rules import lifecycle
from serpherd.rules.lifecycle import Rule
from serpherd.rules.task import Task
from serpherd.rules.views import event_view
from serpherd.stores.mongo import among
from serpherd.web.bodies import json_response
from serpherd.web.problems import ProblemError, not_found
from serpherd_ingest.access import Caller, Stores, router
from serpherd_ingest.tasks import reading
from serpherd_ingest.tasks.schemas import AnchorSearch, Search, TaskFilter
from serpherd_ingest.tasks.submitting import Submitter, submitter

routes = router("tasks")

Submit = Annotated[Submitter, Depends(submitter)]
ACCEPTS: dict[str, Any] = {
    "status_code": 202,
    "response_model": models.Submission,
    "responses": {200: {"model": models.Submission, "description": "All finished within `wait`."}},
}


async def _own_task(task_id: str, caller: Caller, stores: Stores) -> Task:
    return await reading.own_task(stores, caller.id, task_id)


OwnTask = Annotated[Task, Depends(_own_task)]


@routes.post("/search", include_in_schema=False)  # what `/search/` is routed as
@routes.post("/search/", **ACCEPTS)
async def search(form: Search, submit: Submit, stores: Stores) -> Response:
    """Make one task for each keyword × engine × device. All are stored durably, or none."""
    return await submit.submit(form.queries(stores.settings), form.options(stores.settings))


@routes.post("/anchor-text/search", **ACCEPTS)
async def anchor_search(form: AnchorSearch, submit: Submit, stores: Stores) -> Response:
    """Make one task that finds the links on a site whose text holds a key."""
    return await submit.submit([form.query()], form.options(stores.settings))


@routes.get("/tasks", response_model=models.Page[models.Task])
async def list_tasks(
    wanted: Annotated[TaskFilter, Query()], caller: Caller, stores: Stores
) -> Response:
    """Your tasks, newest first."""
    tasks, cursor = await reading.page(stores, caller.id, wanted)
    return json_response({"items": await reading.views(stores, tasks), "next_cursor": cursor})


@routes.get("/tasks/{task_id}", response_model=models.Task)
async def get_task(task: OwnTask, stores: Stores) -> Response:
    return json_response((await reading.views(stores, [task]))[0])


@routes.get("/tasks/{task_id}/events", response_model=models.Page[models.TaskEvent])
async def task_events(task: OwnTask, stores: Stores) -> Response:
    """The task's whole history, oldest first."""
    entries = await stores.log.entries(among([task.id]))
    items = [event_view(event, entry.at) for entry in entries for event in entry.events]
    return json_response({"items": items, "next_cursor": None})


async def _apply(rule: Rule, task: Task, stores: Stores) -> tuple[Task, bool]:
    for after, events in (await stores.log.apply(rule, [task.id])).values():
        return after, bool(events)
    raise not_found("task")


@routes.post("/tasks/{task_id}/cancel", response_model=models.Task)
async def cancel_task(task: OwnTask, stores: Stores) -> Response:
    """Cancel a task that has not finished. It gets no webhook."""
    task, _ = await _apply(lifecycle.cancel, task, stores)
    if task.state != "cancelled":
        raise ProblemError(409, f"The task has already {task.state}.")
    return await get_task(task, stores)


@routes.post("/tasks/{task_id}/retry", **ACCEPTS)
async def retry_task(task: OwnTask, submit: Submit) -> Response:
    """Run a failed or cancelled task again, as a new task in a batch of its own."""
    if task.state not in ("failed", "cancelled"):
        raise ProblemError(
            409, f"The task is {task.state}. Only a failed or cancelled one is retried."
        )
    options = replace(task.request.options, batch_webhook_url=None, rechecks=None)
    return await submit.submit([task.request.query], options)


@routes.post("/tasks/{task_id}/redeliver", status_code=202, response_model=models.Task)
async def redeliver(task: OwnTask, stores: Stores) -> Response:
    """Send the task's webhook again, with the same `webhook-id` and a fresh retry schedule."""
    task, requested = await _apply(lifecycle.redeliver, task, stores)
    if not requested:
        raise ProblemError(409, "Only a completed or failed task with a webhook_url has a webhook.")
    return json_response((await reading.views(stores, [task]))[0], 202)
