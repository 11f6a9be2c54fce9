"""The routes for tracked keywords."""

from typing import Annotated

from fastapi import Depends, Query, Request, Response

from serpherd import models
from serpherd.stores.mongo import among
from serpherd.tracking import standings, store
from serpherd.tracking.checks import RankChecked
from serpherd.tracking.ranks import RankStanding
from serpherd.tracking.trackers import Keyword, Tracker
from serpherd.web.bodies import json_response
from serpherd_ingest.access import Caller, Limits, Stores, router
from serpherd_ingest.tasks.routes import ACCEPTS, Submit
from serpherd_ingest.tracking import history, schemas
from serpherd_ingest.tracking.desk import Desk
from serpherd_ingest.tracking.kinds import KEYWORDS
from serpherd_ingest.tracking.views import competitor_views
from serpherd_ingest.uploads import TAKES_A_FILE

routes = router("keywords")


async def _desk(caller: Caller, stores: Stores, limits: Limits) -> Desk:
    return Desk(KEYWORDS, caller, stores, limits)


Mine = Annotated[Desk, Depends(_desk)]


async def _own(keyword_id: str, desk: Mine) -> Tracker:
    return await desk.roster.get(keyword_id)


Own = Annotated[Tracker, Depends(_own)]


@routes.post("/keywords", status_code=201, response_model=models.Page[models.TrackedKeyword])
async def track_keywords(form: schemas.KeywordForm, desk: Mine) -> Response:
    """Track each keyword, starting now. What is tracked already is given back unchanged."""
    return await desk.create(form)


@routes.get("/keywords", response_model=models.Page[models.TrackedKeyword])
async def list_keywords(wanted: Annotated[schemas.Listing, Query()], desk: Mine) -> Response:
    """Your tracked keywords, oldest first."""
    return await desk.page(wanted)


@routes.post("/keywords/import", response_model=models.KeywordImport, openapi_extra=TAKES_A_FILE)
async def import_keywords(
    request: Request, options: Annotated[schemas.KeywordDefaults, Query()], desk: Mine
) -> Response:
    """Track every row of a CSV, TSV or xlsx file or a bare list, or none if one is bad."""
    return await desk.import_file(request, options)


@routes.get("/keywords/export", response_class=Response)
async def export_keywords(
    wanted: Annotated[schemas.SelectionDownload, Query()], desk: Mine
) -> Response:
    """The CSV file can be imported again."""
    return desk.export(wanted)


@routes.get("/keywords/history/export", response_class=Response)
async def export_all_keyword_history(
    wanted: Annotated[schemas.AllRanksDownload, Query()], desk: Mine
) -> Response:
    return history.download(desk.roster, wanted, wanted.format, wanted)


@routes.get("/keywords/{keyword_id}", response_model=models.TrackedKeyword)
async def get_keyword(keyword: Own, desk: Mine) -> Response:
    return await desk.show(keyword)


@routes.patch("/keywords/{keyword_id}", response_model=models.TrackedKeyword)
async def change_keyword(keyword: Own, form: schemas.KeywordChange, desk: Mine) -> Response:
    """Change the fields that are sent. The history stays."""
    return await desk.change(keyword, form)


@routes.delete("/keywords/{keyword_id}", status_code=204)
async def delete_keyword(keyword: Own, desk: Mine) -> None:
    """Its history goes too."""
    await desk.roster.remove(keyword)


@routes.post("/keywords/{keyword_id}/run", **ACCEPTS)
async def run_keyword(keyword: Own, submit: Submit) -> Response:
    """Run it now, even if it is paused. The schedule is not moved."""
    return await submit.submit(keyword.queries(), keyword.options())


@routes.get("/keywords/{keyword_id}/history", response_model=models.Page[models.RankCheck])
async def keyword_history(
    keyword: Own, wanted: Annotated[schemas.RankPaging, Query()], stores: Stores
) -> Response:
    """Newest first."""
    return await history.page(stores.mongo, keyword, wanted, wanted)


@routes.get("/keywords/{keyword_id}/history/export", response_class=Response)
async def export_keyword_history(
    keyword: Own, wanted: Annotated[schemas.RankDownload, Query()], desk: Mine
) -> Response:
    return history.download(desk.roster, keyword, wanted.format, wanted)


@routes.get("/keywords/{keyword_id}/competitors", response_model=models.Page[models.Competitor])
async def competitors(keyword: Own, stores: Stores) -> Response:
    """The sites in the latest answered check for each engine and device, best first."""
    standing = (await standings.load(stores.mongo, [keyword]))[keyword.id]
    assert isinstance(keyword, Keyword) and isinstance(standing, RankStanding)
    answers = (standing.of(query.engine, query.device).answered for query in keyword.queries())
    latest = among(marks[-1].moment[1] for marks in answers if marks)
    checks = await store.find_checks(stores.mongo, {"_id": latest})
    items = [v for c in checks if isinstance(c, RankChecked) for v in competitor_views(c, keyword)]
    items.sort(key=lambda item: (item["position"], item["engine"], item["device"]))
    return json_response({"items": items, "next_cursor": None})
