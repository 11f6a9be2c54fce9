"""History, a page at a time or as a download. Ranks are worked out from the checks when read."""

from collections.abc import AsyncIterator, Iterator

from bson import ObjectId
from fastapi import Response
from msgspec.structs import asdict

from serpherd.stores.mongo import Document, Mongo
from serpherd.tracking import store
from serpherd.tracking.checks import Check, Match
from serpherd.tracking.trackers import Keyword, Tracker
from serpherd.web.bodies import json_response
from serpherd.web.problems import invalid
from serpherd_ingest import spreadsheet
from serpherd_ingest.paging import Paging, page_of
from serpherd_ingest.tracking.roster import Roster
from serpherd_ingest.tracking.schemas import Lens, Selection
from serpherd_ingest.tracking.views import View, check_view, through

TRACKERS_AT_ONCE = 100
COLUMNS = {
    "keyword": (
        *("keyword_id", "keyword", "domain", "checked_at", "engine", "device"),
        *("status", "position", "link", "depth", "task_id"),
    ),
    "anchor": (
        *("anchor_id", "domain", "checked_at", "status", "truncated"),
        *(*Match.__struct_fields__, "task_id"),
    ),
}


def _only(lens: Lens) -> Document:
    return lens.model_dump(include={"engine", "device"}, exclude_none=True)


async def page(mongo: Mongo, tracker: Tracker, paging: Paging, lens: Lens) -> Response:
    query = {"tracker": tracker.id, **_only(lens)}
    if paging.cursor:
        last_id = ObjectId(paging.cursor)
        if not (last := await mongo.checks.find_one({"_id": last_id, "tracker": tracker.id})):
            raise invalid(("cursor", "is not from this history"))
        query["checked_at"] = {"$lte": last["checked_at"]}
        query["$nor"] = [{"checked_at": last["checked_at"], "_id": {"$gte": last_id}}]
    found = await store.find_checks(mongo, query, sort=store.NEWEST_FIRST, limit=paging.limit + 1)
    checks, cursor = page_of(found, paging.limit, lambda check: check.id)
    seen_as = through(lens, tracker)
    items = [check_view(check, seen_as) for check in checks]
    return json_response({"items": items, "next_cursor": cursor})


def download(
    roster: Roster, which: Tracker | Selection, form: spreadsheet.Format, lens: Lens
) -> Response:
    async def groups() -> AsyncIterator[list[Tracker]]:
        if isinstance(which, Selection):
            async for trackers in roster.pages(which, TRACKERS_AT_ONCE):
                yield trackers
        else:
            yield [which]

    async def pages() -> AsyncIterator[spreadsheet.Rows]:
        async for trackers in groups():
            by_id = {tracker.id: through(lens, tracker) for tracker in trackers}
            async for checks in store.checks_of(roster.mongo, list(by_id), _only(lens)):
                yield [row for c in checks for row in _rows(c, by_id[c.tracker], form)]

    name = roster.kind.name
    return spreadsheet.export(f"{name}-history", form, COLUMNS[name], pages())


def _rows(check: Check, tracker: Tracker, form: spreadsheet.Format) -> Iterator[View]:
    """CSV has a row for each match of an anchor check, and one for a check without any."""
    row: View = {"domain": tracker.domain} | check_view(check, tracker)
    if isinstance(tracker, Keyword):
        yield {"keyword_id": tracker.id, "keyword": tracker.keyword} | row
    else:
        matches = [asdict(match) for match in row["matches"]] if form == "csv" else []
        yield from ({"anchor_id": tracker.id} | row | match for match in matches or [{}])
