"""What tracked keywords and tracked anchor checks have in common."""

from typing import Any, Literal

from fastapi import APIRouter, Response

from serpherd_console.forms import Form
from serpherd_console.visits import HexId, User

FILTERS = ("text", "tag", "status")


def schedule_fields(form: Form) -> dict[str, Any]:
    return {
        "tags": form.words("tags"),
        **form.filled("schedule", "timezone"),
        **form.texts("webhook_url"),
    }


def shared_routes(kind: Literal["keywords", "anchors"]) -> APIRouter:
    routes = APIRouter(prefix=f"/{kind}")

    @routes.get("/export")
    async def export(visit: User) -> Response:
        return await visit.download(kind, "export", **visit.query(*FILTERS))

    @routes.get("/{tracker_id}/export")
    async def export_history(tracker_id: HexId, visit: User) -> Response:
        return await visit.download(kind, tracker_id, "history", "export")

    @routes.post("/{tracker_id}/run")
    async def run(tracker_id: HexId, visit: User) -> Response:
        await visit.api.call("POST", kind, tracker_id, "run")
        return visit.go(f"{kind}/{tracker_id}", "A check is on its way, and will appear here.")

    @routes.post("/{tracker_id}/status")
    async def set_status(tracker_id: HexId, visit: User) -> Response:
        await visit.api.call("PATCH", kind, tracker_id, body=visit.form.filled("status"))
        return visit.go(f"{kind}/{tracker_id}")

    @routes.post("/{tracker_id}/delete")
    async def delete(tracker_id: HexId, visit: User) -> Response:
        await visit.api.call("DELETE", kind, tracker_id)
        return visit.go(kind, "It is no longer tracked.")

    return routes
