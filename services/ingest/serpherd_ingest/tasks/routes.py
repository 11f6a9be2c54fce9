"""The routes for tasks and batches."""

from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from msgspec.structs import replace

from serpherd import models
from serpherd_core.domain import ids
from serpherd_core.domain.tasks import lifecycle, queries
from serpherd_core.domain.tasks.events import Options
from serpherd_core.domain.tasks.task import Task
from serpherd_core.domain.tasks.views import encode_json, task_view
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.answers import in_parts
from serpherd_core.web.bodies import json_response
from serpherd_core.web.problems import ProblemError
from serpherd_ingest.accounts.credentials import Account
from serpherd_ingest.dependencies import Caller, provided, router
from serpherd_ingest.files import exports
from serpherd_ingest.projects.access import Access, Allowed
from serpherd_ingest.tasks import batch_export
from serpherd_ingest.tasks.filters import Filters, TaskQuery
from serpherd_ingest.tasks.overview import Overviews
from serpherd_ingest.tasks.schemas import AnchorSearch, PageCheck, Search
from serpherd_ingest.tasks.service import TaskService
from serpherd_ingest.tasks.submission import Submitter
from serpherd_ingest.tasks.waiting import Waiter
from serpherd_ingest.trackers.service import TrackerService

routes, batch_routes = router("tasks"), router("batches")
ROUTERS = routes, batch_routes

Tasks = Annotated[TaskService, provided(TaskService)]
Config = Annotated[Settings, provided(Settings)]
Trackers = Annotated[TrackerService, provided(TrackerService)]
ACCEPTS: dict[str, Any] = {
    "status_code": 202,
    "response_model": models.Submission,
    "responses": {200: {"model": models.Submission, "description": "All finished within `wait`."}},
}


async def _submission(service: TaskService, tasks: Sequence[Task], status: int) -> Response:
    """It must hold every task, so with large answers it is written a part at a time."""
    first, *others = in_parts(tasks)
    views, batch_id = await service.views(first), ids.batch_of(first[0].id)
    answer = {"batch_id": batch_id, "tasks": views}
    if not others:
        return json_response(answer, status)

    async def pieces() -> AsyncIterator[bytes]:
        yield encode_json(answer).removesuffix(b"]}")
        for part in others:
            yield b"," + encode_json(await service.views(part))[1:-1]
        yield b"]}"

    return StreamingResponse(pieces(), status, media_type="application/json")


@dataclass
class Submitting:
    _parts: dict[type, Any]  # each further dependency would slow every search
    _caller: Account
    _wait: float
    _key: str | None

    async def __call__(self, asked: Sequence[queries.Query], options: Options) -> Response:
        submitter = self._parts[Submitter]
        return await self._answer(await submitter.accept(self._caller, asked, options, self._key))

    async def again(self, old: Sequence[Task], options: Options, of: object) -> Response:
        if tasks := await self._parts[Submitter].retry(self._caller, old, options, self._key, of):
            return await self._answer(tasks)
        raise ProblemError(409, "The batch has no failed task that has yet to be retried.")

    async def _answer(self, tasks: list[Task]) -> Response:
        tasks = await self._parts[Waiter].wait_for(tasks, self._wait) if self._wait else tasks
        status = 200 if self._wait and all(task.is_finished for task in tasks) else 202
        return await _submission(self._parts[TaskService], tasks, status)


async def _submitting(
    request: Request,
    caller: Caller,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for the results.")] = 0,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Submitting:
    return Submitting(request.app.state.parts, caller, wait, idempotency_key)


async def _retry_options(task: Task, access: Access, trackers: TrackerService) -> Options:
    options = replace(task.request.options, rechecks=None)
    if options.tracker and not await trackers.may_run(access, options.tracker, task.kind.name):
        return replace(options, tracker=None)  # a former editor adds nothing to its history
    return options


async def _own_task(task_id: str, caller: Caller, tasks: Tasks) -> Task:
    return await tasks.get(caller.id, task_id)


async def _batch_member(batch_id: str, caller: Caller, tasks: Tasks) -> Task:
    return await tasks.batch_member(caller.id, batch_id)


Submit = Annotated[Submitting, Depends(_submitting)]
OwnTask = Annotated[Task, Depends(_own_task)]
BatchMember = Annotated[Task, Depends(_batch_member)]


@routes.post("/search", include_in_schema=False)  # what `/search/` is routed as
@routes.post("/search/", **ACCEPTS)
async def search(form: Search, submit: Submit, settings: Config) -> Response:
    """Make one task for each keyword × engine × device. All are stored durably, or none."""
    return await submit(form.queries(settings), form.options(settings))


@routes.post("/anchor-text/search", **ACCEPTS)
async def anchor_search(form: AnchorSearch, submit: Submit, settings: Config) -> Response:
    """Make one task that finds the links on a site whose text holds a key."""
    return await submit([form.query()], form.options(settings))


@routes.post("/page-links/search", **ACCEPTS)
async def check_page(form: PageCheck, submit: Submit, settings: Config) -> Response:
    """Make one task that reads a page's links to some targets, as a backlink's check does."""
    return await submit([form.query()], form.options(settings))


@routes.get("/tasks", response_model=models.Page[models.Task])
async def list_tasks(
    asked: Annotated[TaskQuery, Query()], caller: Caller, tasks: Tasks
) -> Response:
    """Your tasks, newest first unless `order` says otherwise."""
    wanted = asked.of(caller.id)
    found, cursor = await tasks.page(wanted, asked.cursor, asked.limit, asked.order == "oldest")
    return json_response(models.Page(items=await tasks.views(found), next_cursor=cursor))


@routes.get("/tasks/{task_id}", response_model=models.Task)
async def get_task(task: OwnTask, tasks: Tasks) -> Response:
    return json_response((await tasks.views([task]))[0])


@routes.get("/tasks/{task_id}/events")
async def task_events(task: OwnTask, tasks: Tasks) -> models.Page[models.TaskEvent]:
    """The task's whole history, oldest first."""
    return models.Page(items=await tasks.history(task))


@routes.post("/tasks/{task_id}/cancel", response_model=models.Task)
async def cancel_task(task: OwnTask, tasks: Tasks) -> Response:
    """Cancel a task that has not finished. It gets no webhook."""
    task, _ = await tasks.apply(lifecycle.cancel, task)
    if task.state != "cancelled":
        raise ProblemError(409, f"The task has already {task.state}.")
    return json_response(task_view(task))


@routes.post("/tasks/{task_id}/retry", **ACCEPTS)
async def retry_task(
    task: OwnTask, submit: Submit, access: Allowed, trackers: Trackers
) -> Response:
    """Run a failed or cancelled task again, as a new task in a batch of its own."""
    if task.state not in ("failed", "cancelled"):
        detail = f"The task is {task.state}. Only a failed or cancelled one is retried."
        raise ProblemError(409, detail)
    options = replace(await _retry_options(task, access, trackers), batch_webhook_url=None)
    return await submit.again([task], options, ([task.request.query], options))


@routes.post("/tasks/{task_id}/redeliver", status_code=202, response_model=models.Task)
async def redeliver(task: OwnTask, tasks: Tasks) -> Response:
    """Send the task's webhook again, with the same `webhook-id` and a fresh retry schedule."""
    task, requested = await tasks.apply(lifecycle.redeliver, task)
    if not requested:
        raise ProblemError(409, "Only a completed or failed task with a webhook_url has a webhook.")
    return json_response((await tasks.views([task]))[0], 202)


@routes.get("/overview")
async def overview(
    caller: Caller,
    overviews: Annotated[Overviews, provided(Overviews)],
    minutes: Annotated[int, Query(ge=1, le=1440)] = 60,
) -> models.Overview:
    """Counts of your own tasks or, for an admin, of everyone's."""
    return await overviews.of(caller, minutes)


@batch_routes.get("/batches")
async def list_batches(
    asked: Annotated[Filters, Query()], caller: Caller, tasks: Tasks
) -> models.Page[models.Batch]:
    """Your batches that hold a task which passes the filters, newest first."""
    return await tasks.batch_list(asked.of(caller.id), asked.cursor, asked.limit)


@batch_routes.post("/batches/{batch_id}/retry", **ACCEPTS)
async def retry_batch(
    member: BatchMember, submit: Submit, tasks: Tasks, access: Allowed, trackers: Trackers
) -> Response:
    """Run its failed tasks again as one new batch, but for those that have been retried."""
    options = await _retry_options(member, access, trackers)
    return await submit.again(await tasks.left_to_retry(member), options, member.id)


@batch_routes.get("/batches/{batch_id}")
async def get_batch(member: BatchMember, tasks: Tasks) -> models.Batch:
    return await tasks.batches.of(member)


@batch_routes.post("/batches/{batch_id}/cancel")
async def cancel_batch(member: BatchMember, tasks: Tasks) -> models.CancelledBatch:
    """Cancel every task of the batch that has not finished."""
    return await tasks.cancel_batch(member)


@batch_routes.get("/batches/{batch_id}/export", response_class=Response)
async def export_batch(
    member: BatchMember, tasks: Tasks, format: exports.Format = "csv"
) -> Response:
    """CSV has a row for each result or match; JSON Lines has a line for each task."""

    async def pages() -> AsyncIterator[Iterable[Any]]:
        async for page in tasks.batch_pages(member):
            rows = (row for task in page for row in batch_export.csv_rows(task))
            yield rows if format == "csv" else page

    return exports.export(f"batch-{ids.batch_of(member.id)}", format, batch_export.COLUMNS, pages())
