"""The work of the routes that keywords and anchors have in common, but for history."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from fastapi import Request, Response

from serpherd.tracking.trackers import Tracker
from serpherd.web.bodies import json_response
from serpherd.web.problems import invalid
from serpherd_ingest import spreadsheet
from serpherd_ingest.access import Caller, Limits, Stores
from serpherd_ingest.fields import Form
from serpherd_ingest.paging import page_of
from serpherd_ingest.tracking.grids import FileError
from serpherd_ingest.tracking.importing import plans_in
from serpherd_ingest.tracking.kinds import Kind
from serpherd_ingest.tracking.roster import Draft, Roster
from serpherd_ingest.tracking.schemas import (
    AnchorForm,
    ImportOptions,
    KeywordForm,
    Listing,
    SelectionDownload,
)
from serpherd_ingest.tracking.tables import Table, read_table
from serpherd_ingest.tracking.views import settings_view, tracker_views
from serpherd_ingest.uploads import read_upload

PREVIEW = 100
EXPORT_PAGE = 500
READING = asyncio.Semaphore(2)  # files at once, since each can take much memory


class Desk:
    """A route's dependency: the caller's trackers of one kind."""

    def __init__(self, kind: Kind, caller: Caller, stores: Stores, limits: Limits) -> None:
        self.roster = Roster(stores, kind, caller.id)
        self._caller = caller
        self._limits = limits

    async def show(self, tracker: Tracker) -> Response:
        return json_response((await tracker_views(self.roster.mongo, [tracker]))[0])

    async def change(self, tracker: Tracker, form: Form) -> Response:
        changes = form.model_dump(exclude_unset=True)
        return await self.show(await self.roster.change(tracker.id, changes))

    async def page(self, wanted: Listing) -> Response:
        found = await self.roster.page(wanted, wanted.cursor, wanted.limit + 1)
        trackers, cursor = page_of(found, wanted.limit, lambda tracker: tracker.id)
        items = await tracker_views(self.roster.mongo, trackers)
        return json_response({"items": items, "next_cursor": cursor})

    async def create(self, form: KeywordForm | AnchorForm) -> Response:
        roster = self.roster
        drafts = await asyncio.to_thread(lambda: roster.draft(form.plans(roster.settings)))
        await self._add(drafts, dry_run=False)
        items = await tracker_views(roster.mongo, await roster.resolve(drafts))
        return json_response({"items": items}, 201)

    async def _add(self, drafts: Sequence[Draft], *, dry_run: bool) -> int:
        new = await self.roster.untracked(drafts)
        if tasks := sum(draft.tasks for draft in new):
            await self._limits.check_room(self._caller, tasks)
        return len(new) if dry_run or not new else await self.roster.add(new)

    async def import_file(self, request: Request, options: ImportOptions) -> Response:
        content = await read_upload(request)
        async with READING:
            table, drafts = await asyncio.to_thread(self._read, content, options)
            created = await self._add(drafts, dry_run=options.dry_run)
        preview = await self.roster.resolve(drafts[:PREVIEW])
        report = {
            "dry_run": options.dry_run,
            "rows": len(table.records),
            "created": created,
            "existing": len(table.records) - created,
            "header_row": table.header_row,
            "ignored_columns": table.ignored_columns,
            "items": await tracker_views(self.roster.mongo, preview),
        }
        return json_response(report)

    def _read(self, content: bytes, options: ImportOptions) -> tuple[Table, list[Draft]]:
        roster, kind = self.roster, self.roster.kind
        try:
            table = read_table(content, kind.columns, options.header_row, options.sheet)
        except FileError as error:
            raise invalid(error.args) from None
        given = options.model_dump(exclude=set(ImportOptions.model_fields), exclude_none=True)
        defaults = {kind.columns.fields[name]: value for name, value in given.items()}
        return table, roster.draft(plans_in(table, kind, defaults, roster.settings))

    def export(self, wanted: SelectionDownload) -> Response:
        async def pages() -> AsyncIterator[spreadsheet.Rows]:
            async for trackers in self.roster.pages(wanted, EXPORT_PAGE):
                if wanted.format == "csv":
                    yield map(settings_view, trackers)
                else:
                    yield await tracker_views(self.roster.mongo, trackers)

        kind = self.roster.kind
        return spreadsheet.export(f"{kind.name}s", wanted.format, [*kind.settings, "id"], pages())
