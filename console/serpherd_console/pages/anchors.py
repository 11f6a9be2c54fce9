"""Tracked anchor checks: the links that a site has, and had."""

from typing import Any

from fastapi import Response

from serpherd.models import AnchorCheck, AnchorLink, TrackedAnchor, TrackerPage, Tracking
from serpherd_console.api import PAGE_SIZE
from serpherd_console.forms import Form
from serpherd_console.pages.keyword_fields import starting_values
from serpherd_console.pages.search import anchor_fields
from serpherd_console.pages.trackers import (
    FILTERS,
    list_context,
    project_choices,
    schedule_fields,
    shared_routes,
)
from serpherd_console.visits import HexId, User, Visit


def _fields(form: Form) -> dict[str, Any]:
    return anchor_fields(form) | schedule_fields(form)


async def _list(visit: Visit) -> Response:
    wanted = visit.query(*FILTERS)
    page = await visit.api.get(
        TrackerPage[TrackedAnchor], "anchors", limit=PAGE_SIZE, **wanted, **visit.query("cursor")
    )
    return visit.page("tracking/anchors", page=page, **await list_context(visit, "anchors", wanted))


routes = shared_routes("anchors", FILTERS, _list)


@routes.get("/new")
async def new_form(visit: User) -> Response:
    choices = await project_choices(visit, visit.query("project_id").get("project_id"))
    old = starting_values(choices["project"]) | dict.fromkeys(("domain", "url", "target"))
    return visit.page(
        "tracking/anchor_form", anchor=None, old=old | {"anchor_key": []}, editing=True, **choices
    )


@routes.post("/new")
async def add_anchor(visit: User) -> Response:
    with visit.form:
        body = visit.form.entered(_fields(visit.form)) | visit.form.filled("project_id")
        made = await visit.api.post(Tracking[TrackedAnchor], "anchors", body=body)
        told = (
            "The site is tracked." if made.created else "It was tracked already, and is unchanged."
        )
        return visit.go(f"anchors/{made.items[0].id}", told)
    return await new_form(visit)


@routes.get("/{anchor_id}")
async def show_anchor(anchor_id: HexId, visit: User) -> Response:
    anchor = await visit.api.get(TrackedAnchor, "anchors", anchor_id)
    links = await visit.api.page(AnchorLink, "anchors", anchor_id, "links")
    checks = await visit.api.page(AnchorCheck, "anchors", anchor_id, "history", limit=15)
    found = [link.model_dump() for link in links.items]
    choices = await project_choices(visit, anchor.project_id)
    return visit.page("tracking/anchor", anchor=anchor, links=found, checks=checks.items, **choices)


@routes.get("/{anchor_id}/edit")
async def edit_form(anchor_id: HexId, visit: User) -> Response:
    anchor = await visit.api.get(TrackedAnchor, "anchors", anchor_id)
    choices = await project_choices(visit, anchor.project_id)
    return visit.page("tracking/anchor_form", anchor=anchor, old=anchor, editing=True, **choices)


@routes.post("/{anchor_id}/edit")
async def change_anchor(anchor_id: HexId, visit: User) -> Response:
    with visit.form:
        body = visit.form.changed(_fields(visit.form))
        await visit.api.call("PATCH", "anchors", anchor_id, body=body)
        return visit.go(f"anchors/{anchor_id}", "The anchor is saved.")
    return await edit_form(anchor_id, visit)
