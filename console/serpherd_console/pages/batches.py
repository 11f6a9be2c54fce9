"""The tasks of one request, as they finish."""

from fastapi import APIRouter, Response

from serpherd.models import Batch, Task
from serpherd_console.visits import HexId, User

routes = APIRouter()


@routes.get("/batches/{batch_id}")
async def show_batch(batch_id: HexId, visit: User) -> Response:
    # Counts first: once they say "finished" the page stops polling, so the rows must be no older.
    batch = await visit.api.get(Batch, "batches", batch_id)
    tasks = await visit.api.page(Task, "tasks", batch_id=batch_id, **visit.query("cursor"))
    return visit.page("tasks/batch", batch=batch, tasks=tasks)


@routes.post("/batches/{batch_id}/cancel")
async def cancel_batch(batch_id: HexId, visit: User) -> Response:
    await visit.api.call("POST", "batches", batch_id, "cancel")
    return visit.go(f"batches/{batch_id}", "The unfinished tasks are cancelled.")


@routes.get("/batches/{batch_id}/export")
async def export_batch(batch_id: HexId, visit: User) -> Response:
    return await visit.download("batches", batch_id, "export", **visit.query("format"))
