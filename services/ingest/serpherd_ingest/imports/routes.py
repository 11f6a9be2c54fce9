"""The routes that import files, show how they would be read, and undo them."""

import asyncio
from typing import Annotated, Any

from fastapi import Query, Request

from serpherd import models
from serpherd_ingest.dependencies import provided, router
from serpherd_ingest.fields import Id
from serpherd_ingest.files.columns import Columns
from serpherd_ingest.files.tables import Layout, preview
from serpherd_ingest.files.uploads import TAKES_A_FILE, read_upload
from serpherd_ingest.imports import schemas as s
from serpherd_ingest.imports.headings import COLUMNS, HISTORY_COLUMNS
from serpherd_ingest.imports.history import HistoryImporter
from serpherd_ingest.imports.service import READING, ImportService
from serpherd_ingest.imports.undoing import Undoer
from serpherd_ingest.projects.access import Allowed
from serpherd_ingest.trackers.kinds import ANCHORS, BACKLINKS, KEYWORDS, TrackerKind

routes = router("imports")
ROUTERS = [routes]

Imports = Annotated[ImportService, provided(ImportService)]
Undoing = Annotated[Undoer, provided(Undoer)]


@routes.post("/keywords/import", response_model=models.KeywordImport, openapi_extra=TAKES_A_FILE)
async def import_keywords(
    request: Request, asked: Annotated[s.KeywordOptions, Query()], access: Allowed, imports: Imports
) -> Any:
    """Track every row of a CSV, TSV or xlsx file or a bare list, or none if one is bad."""
    scope = await access.scope(asked.project_id)
    return await imports.import_file(KEYWORDS, access, scope, await read_upload(request), asked)


@routes.post("/anchors/import", response_model=models.AnchorImport, openapi_extra=TAKES_A_FILE)
async def import_anchors(
    request: Request, asked: Annotated[s.AnchorOptions, Query()], access: Allowed, imports: Imports
) -> Any:
    """Track every row of a CSV, TSV or xlsx file, or none if one is bad."""
    scope = await access.scope(asked.project_id)
    return await imports.import_file(ANCHORS, access, scope, await read_upload(request), asked)


@routes.post("/backlinks/import", response_model=models.BacklinkImport, openapi_extra=TAKES_A_FILE)
async def import_backlinks(
    request: Request,
    asked: Annotated[s.BacklinkOptions, Query()],
    access: Allowed,
    imports: Imports,
) -> Any:
    """Watch every row of an Ahrefs or Semrush export or of a sheet, or none if one is bad."""
    scope = await access.scope(asked.project_id)
    return await imports.import_file(BACKLINKS, access, scope, await read_upload(request), asked)


@routes.post("/keywords/history/import", openapi_extra=TAKES_A_FILE)
async def import_history(
    request: Request,
    asked: Annotated[s.HistoryOptions, Query()],
    access: Allowed,
    importer: Annotated[HistoryImporter, provided(HistoryImporter)],
) -> models.HistoryImport:
    """Add past ranks, and track their keywords; or do nothing if a row is bad."""
    scope = await access.scope(asked.project_id)
    return await importer.import_file(access, scope, await read_upload(request), asked)


def _add_preview(path: str, name: str, columns: Columns) -> None:
    @routes.post(f"{path}/import/preview", name=f"preview_{name}", openapi_extra=TAKES_A_FILE)
    async def show(request: Request, layout: Annotated[Layout, Query()]) -> models.FilePreview:
        """The file's columns and first rows, and the field that each column would fill."""
        content = await read_upload(request)
        async with READING:
            return await asyncio.to_thread(preview, content, columns, layout)


def _add_undoing(kind: TrackerKind) -> None:
    @routes.get(f"/{kind.name}s/imports", name=f"list_{kind.name}_imports")
    async def latest(
        access: Allowed, undoer: Undoing, project_id: Id | None = None
    ) -> models.Page[models.ImportRecord]:
        """The latest imports that can be undone, newest first."""
        return models.Page(items=await undoer.latest(kind, await access.scope(project_id)))

    @routes.post(f"/{kind.name}s/imports/{{import_id}}/undo", name=f"undo_{kind.name}_import")
    async def undo(import_id: str, access: Allowed, undoer: Undoing) -> models.ImportRecord:
        """Remove the trackers and the ranks that it added, and put back what it changed."""
        return await undoer.undo(kind, access, import_id)


for each in (KEYWORDS, ANCHORS, BACKLINKS):
    _add_preview(f"/{each.name}s", f"{each.name}s", COLUMNS[each.name])
    _add_undoing(each)
_add_preview("/keywords/history", "history", HISTORY_COLUMNS)
