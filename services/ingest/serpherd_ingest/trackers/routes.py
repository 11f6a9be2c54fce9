"""The routes for trackers. `/keywords` and `/anchors` share all but one each."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import BaseModel

from serpherd import models
from serpherd_core.domain.tracking.trackers import Tracker
from serpherd_core.stores.trackers import TrackerFilter
from serpherd_core.web.bodies import json_response
from serpherd_ingest.accounts.credentials import Account
from serpherd_ingest.dependencies import Caller, provided, router
from serpherd_ingest.files.uploads import TAKES_A_FILE, read_upload
from serpherd_ingest.paging import Paging
from serpherd_ingest.tasks.routes import ACCEPTS, Submit
from serpherd_ingest.trackers.history import History
from serpherd_ingest.trackers.kinds import ANCHORS, KEYWORDS, TrackerKind
from serpherd_ingest.trackers.schemas import (
    AnchorForm,
    Download,
    ImportOptions,
    KeywordForm,
    Selection,
    query_of,
)
from serpherd_ingest.trackers.service import TrackerService

Trackers = Annotated[TrackerService, provided(TrackerService)]
Checks = Annotated[History, provided(History)]

if TYPE_CHECKING:
    Own = Tracker
    Form = KeywordForm | AnchorForm
    Change = BaseModel
    Import = ImportOptions
    Paged = Paging
    OneHistory = Download

    class Listing(Paging, Selection): ...

    class Export(Download, Selection): ...

    AllHistory = Export


def _routes_of(kind: TrackerKind) -> APIRouter:
    name, routes = kind.name, router(f"{kind.name}s")
    one, page_of = f"/{{{name}_id}}", models.Page.__class_getitem__

    def route(method: str, path: str, title: str, **options: Any) -> Callable[..., object]:
        return routes.api_route(f"/{name}s{path}", methods=[method], name=title % name, **options)

    def selected(caller: Account, asked: Selection) -> TrackerFilter:
        return TrackerFilter(kind.tracker, caller.id, asked.tag, asked.status, asked.text)

    async def own(
        tracker_id: Annotated[str, Path(alias=f"{name}_id")], caller: Caller, trackers: Trackers
    ) -> Tracker:
        return await trackers.get(kind, caller.id, tracker_id)

    # FastAPI reads these types, which depend on the kind. mypy sees only those above.
    if not TYPE_CHECKING:
        Own, Form, Change = Annotated[Tracker, Depends(own)], kind.form, kind.change_form
        Import, Listing = Annotated[kind.import_options, Query()], query_of(Paging, Selection)
        Export = query_of(Download, Selection)
        AllHistory = query_of(Download, Selection, *kind.history_filters)
        Paged = query_of(Paging, *kind.history_filters)
        OneHistory = query_of(Download, *kind.history_filters)

    @route("POST", "", "track_%ss", status_code=201, response_model=page_of(kind.view))
    async def track(form: Form, caller: Caller, trackers: Trackers) -> Response:
        """Start tracking now. What is tracked already is given back unchanged."""
        return json_response(models.Page(items=await trackers.create(kind, caller, form)), 201)

    @route("GET", "", "list_%ss", response_model=page_of(kind.view))
    async def list_all(asked: Listing, caller: Caller, trackers: Trackers) -> Response:
        """Oldest first."""
        return json_response(await trackers.page(selected(caller, asked), asked))

    @route(
        "POST",
        "/import",
        "import_%ss",
        response_model=kind.import_report,
        openapi_extra=TAKES_A_FILE,
    )
    async def import_file(
        request: Request, asked: Import, caller: Caller, trackers: Trackers
    ) -> Any:
        """Track every row of a CSV, TSV or xlsx file or a bare list, or none if one is bad."""
        return await trackers.import_file(kind, caller, await read_upload(request), asked)

    @route("GET", "/export", "export_%ss", response_class=Response)
    async def export(asked: Export, caller: Caller, trackers: Trackers) -> Response:
        """The CSV file can be imported again."""
        return trackers.export(kind, selected(caller, asked), asked.format)

    @route("GET", "/history/export", "export_all_%s_history", response_class=Response)
    async def export_all_history(asked: AllHistory, caller: Caller, history: Checks) -> Response:
        return history.export(kind, selected(caller, asked), asked)

    @route("GET", one, "get_%s", response_model=kind.view)
    async def get(tracker: Own, trackers: Trackers) -> Response:
        return json_response((await trackers.views([tracker]))[0])

    @route("PATCH", one, "change_%s", response_model=kind.view)
    async def change(tracker: Own, form: Change, trackers: Trackers) -> Response:
        """Change the fields that are sent. The history stays."""
        changed = await trackers.change(kind, tracker, form.model_dump(exclude_unset=True))
        return json_response((await trackers.views([changed]))[0])

    @route("DELETE", one, "delete_%s", status_code=204)
    async def delete(tracker: Own, trackers: Trackers) -> None:
        """Its history goes too."""
        await trackers.store.remove(kind.tracker, [tracker.id])

    @route("POST", f"{one}/run", "run_%s", **ACCEPTS)
    async def run(tracker: Own, submit: Submit) -> Response:
        """Run it now, even if it is paused. The schedule is not moved."""
        return await submit(tracker.queries(), tracker.options())

    @route("GET", f"{one}/history", "%s_history", response_model=page_of(kind.check_view))
    async def list_history(tracker: Own, asked: Paged, history: Checks) -> Response:
        """Newest first."""
        return json_response(await history.page(tracker, asked))

    @route("GET", f"{one}/history/export", "export_%s_history", response_class=Response)
    async def export_history(tracker: Own, asked: OneHistory, history: Checks) -> Response:
        return history.export(kind, tracker, asked)

    return routes


ROUTERS = keywords, anchors = _routes_of(KEYWORDS), _routes_of(ANCHORS)


@keywords.get("/keywords/{keyword_id}/competitors")
async def competitors(
    keyword_id: str, caller: Caller, trackers: Trackers, history: Checks
) -> models.Page[models.Competitor]:
    """The sites in the latest answered check for each engine and device, best first."""
    keyword = await trackers.get(KEYWORDS, caller.id, keyword_id)
    return models.Page(items=await history.competitors(keyword))


@anchors.get("/anchors/{anchor_id}/links")
async def anchor_links(
    anchor_id: str, caller: Caller, trackers: Trackers, history: Checks
) -> models.Page[models.AnchorLink]:
    """The links that the last whole crawl saw, and those seen since."""
    return models.Page(items=await history.links(await trackers.get(ANCHORS, caller.id, anchor_id)))
