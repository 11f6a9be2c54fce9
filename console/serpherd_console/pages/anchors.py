"""Tracked anchor checks: the links that a site has, and had."""

from typing import Any

from fastapi import Response

from serpherd.models import AnchorCheck, AnchorLink, Page, TrackedAnchor
from serpherd_console.forms import Form
from serpherd_console.pages.search import anchor_fields
from serpherd_console.pages.trackers import FILTERS, schedule_fields, shared_routes
from serpherd_console.visits import HexId, User

routes = shared_routes("anchors")


def _fields(form: Form) -> dict[str, Any]:
    return anchor_fields(form) | schedule_fields(form)


@routes.get("")
async def list_anchors(visit: User) -> Response:
    wanted = visit.query(*FILTERS)
    anchors = await visit.api.page(TrackedAnchor, "anchors", **wanted, **visit.query("cursor"))
    return visit.page("tracking/anchors", anchors=anchors, wanted=wanted)


@routes.get("/new")
async def new_form(visit: User) -> Response:
    return visit.page("tracking/anchor_form", anchor=None)


@routes.post("/new")
async def add_anchor(visit: User) -> Response:
    with visit.form:
        made = await visit.api.post(Page[TrackedAnchor], "anchors", body=_fields(visit.form))
        return visit.go(f"anchors/{made.items[0].id}", "The site is tracked.")
    return await new_form(visit)


@routes.get("/{anchor_id}")
async def show_anchor(anchor_id: HexId, visit: User) -> Response:
    anchor = await visit.api.get(TrackedAnchor, "anchors", anchor_id)
    links = await visit.api.page(AnchorLink, "anchors", anchor_id, "links")
    checks = await visit.api.page(AnchorCheck, "anchors", anchor_id, "history", limit=15)
    found = [link.model_dump() for link in links.items]
    return visit.page("tracking/anchor", anchor=anchor, links=found, checks=checks.items)


@routes.get("/{anchor_id}/edit")
async def edit_form(anchor_id: HexId, visit: User) -> Response:
    anchor = await visit.api.get(TrackedAnchor, "anchors", anchor_id)
    return visit.page("tracking/anchor_form", anchor=anchor, editing=True)


@routes.post("/{anchor_id}/edit")
async def change_anchor(anchor_id: HexId, visit: User) -> Response:
    with visit.form:
        body = visit.form.changed(_fields(visit.form))
        await visit.api.call("PATCH", "anchors", anchor_id, body=body)
        return visit.go(f"anchors/{anchor_id}", "The anchor is saved.")
    return await edit_form(anchor_id, visit)
