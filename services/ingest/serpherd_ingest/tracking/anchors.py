"""The routes for tracked anchor checks."""

from typing import Annotated

from fastapi import Depends, Query, Request, Response

from serpherd import models
from serpherd.tracking import standings
from serpherd.tracking.links import LinkStanding
from serpherd.tracking.trackers import Tracker
from serpherd.web.bodies import json_response
from serpherd_ingest.access import Caller, Limits, Stores, router
from serpherd_ingest.paging import Paging
from serpherd_ingest.tasks.routes import ACCEPTS, Submit
from serpherd_ingest.tracking import history, schemas
from serpherd_ingest.tracking.desk import Desk
from serpherd_ingest.tracking.kinds import ANCHORS
from serpherd_ingest.uploads import TAKES_A_FILE

routes = router("anchors")


async def _desk(caller: Caller, stores: Stores, limits: Limits) -> Desk:
    return Desk(ANCHORS, caller, stores, limits)


Mine = Annotated[Desk, Depends(_desk)]


async def _own(anchor_id: str, desk: Mine) -> Tracker:
    return await desk.roster.get(anchor_id)


Own = Annotated[Tracker, Depends(_own)]


@routes.post("/anchors", status_code=201, response_model=models.Page[models.TrackedAnchor])
async def track_anchors(form: schemas.AnchorForm, desk: Mine) -> Response:
    """Track a site's links, starting now. What is tracked already is given back unchanged."""
    return await desk.create(form)


@routes.get("/anchors", response_model=models.Page[models.TrackedAnchor])
async def list_anchors(wanted: Annotated[schemas.Listing, Query()], desk: Mine) -> Response:
    """Your tracked anchor checks, oldest first."""
    return await desk.page(wanted)


@routes.post("/anchors/import", response_model=models.AnchorImport, openapi_extra=TAKES_A_FILE)
async def import_anchors(
    request: Request, options: Annotated[schemas.AnchorDefaults, Query()], desk: Mine
) -> Response:
    """Track every row of a CSV, TSV or xlsx file or a bare list, or none if one is bad."""
    return await desk.import_file(request, options)


@routes.get("/anchors/export", response_class=Response)
async def export_anchors(
    wanted: Annotated[schemas.SelectionDownload, Query()], desk: Mine
) -> Response:
    """The CSV file can be imported again."""
    return desk.export(wanted)


@routes.get("/anchors/history/export", response_class=Response)
async def export_all_anchor_history(
    wanted: Annotated[schemas.SelectionDownload, Query()], desk: Mine
) -> Response:
    return history.download(desk.roster, wanted, wanted.format, schemas.Lens())


@routes.get("/anchors/{anchor_id}", response_model=models.TrackedAnchor)
async def get_anchor(anchor: Own, desk: Mine) -> Response:
    return await desk.show(anchor)


@routes.patch("/anchors/{anchor_id}", response_model=models.TrackedAnchor)
async def change_anchor(anchor: Own, form: schemas.AnchorChange, desk: Mine) -> Response:
    """Change the fields that are sent. The history stays."""
    return await desk.change(anchor, form)


@routes.delete("/anchors/{anchor_id}", status_code=204)
async def delete_anchor(anchor: Own, desk: Mine) -> None:
    """Its history goes too."""
    await desk.roster.remove(anchor)


@routes.post("/anchors/{anchor_id}/run", **ACCEPTS)
async def run_anchor(anchor: Own, submit: Submit) -> Response:
    """Run it now, even if it is paused. The schedule is not moved."""
    return await submit.submit(anchor.queries(), anchor.options())


@routes.get("/anchors/{anchor_id}/history", response_model=models.Page[models.AnchorCheck])
async def anchor_history(
    anchor: Own, wanted: Annotated[Paging, Query()], stores: Stores
) -> Response:
    """Newest first."""
    return await history.page(stores.mongo, anchor, wanted, schemas.Lens())


@routes.get("/anchors/{anchor_id}/history/export", response_class=Response)
async def export_anchor_history(
    anchor: Own, wanted: Annotated[schemas.Download, Query()], desk: Mine
) -> Response:
    return history.download(desk.roster, anchor, wanted.format, schemas.Lens())


@routes.get("/anchors/{anchor_id}/links", response_model=models.Page[models.AnchorLink])
async def anchor_links(anchor: Own, stores: Stores) -> Response:
    """The links that the last whole crawl saw, and those seen since."""
    standing = (await standings.load(stores.mongo, [anchor]))[anchor.id]
    assert isinstance(standing, LinkStanding)
    return json_response({"items": [each.match for each in standing.links], "next_cursor": None})
