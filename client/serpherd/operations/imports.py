"""Keywords, past ranks and backlinks from files."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict, Unpack

from serpherd.fields import BacklinkTracking, KeywordTracking
from serpherd.models import BacklinkImport, FilePreview, HistoryImport, ImportRecord, KeywordImport
from serpherd.plans import Plan, Send, fetch, fetch_list, path

Kind = Literal["keywords", "anchors", "backlinks"]


class Layout(TypedDict, total=False):
    header_row: int | None
    sheet: str | None
    encoding: str | None
    columns: Mapping[str, str] | None  # the heading of each field


class ImportOptions(Layout, KeywordTracking, total=False):
    """The fields of a tracker are defaults for the rows."""

    dry_run: bool


class BacklinkOptions(Layout, BacklinkTracking, total=False):
    dry_run: bool


def _upload(route: str, content: bytes, options: Mapping[str, Any]) -> Send:
    place, columns = options.get("geo_location"), options.get("columns") or {}
    texts = {"geo_location": place and "{lat},{lng}".format_map(place)}
    texts["columns"] = [f"{field}:{heading}" for field, heading in columns.items()]
    return Send("POST", route, {**options, **texts}, content=content)


def import_keywords(
    content: bytes, *, update: bool = False, **options: Unpack[ImportOptions]
) -> Plan[KeywordImport]:
    """Track the keywords of a list, a CSV file or a workbook."""
    params = {"update": update or None, **options}
    return fetch(KeywordImport, _upload("/keywords/import", content, params))


def import_backlinks(
    content: bytes, *, update: bool = False, **options: Unpack[BacklinkOptions]
) -> Plan[BacklinkImport]:
    """Watch the links of an Ahrefs or Semrush export, or of a sheet of page, target and anchor."""
    params = {"update": update or None, **options}
    return fetch(BacklinkImport, _upload("/backlinks/import", content, params))


def import_history(
    content: bytes, *, day_first: bool | None = None, **options: Unpack[ImportOptions]
) -> Plan[HistoryImport]:
    """Add past ranks from an export of history, or from a file with a column for each date."""
    params = {"day_first": day_first, **options}
    return fetch(HistoryImport, _upload("/keywords/history/import", content, params))


def preview_file(
    content: bytes, *, history: bool = False, **layout: Unpack[Layout]
) -> Plan[FilePreview]:
    """How an import would read the file's columns."""
    route = "/keywords/history/import/preview" if history else "/keywords/import/preview"
    return fetch(FilePreview, _upload(route, content, layout))


def imports(*, project_id: str | None = None, of: Kind = "keywords") -> Plan[list[ImportRecord]]:
    """The latest imports that can be undone. Past ranks count as keywords."""
    return fetch_list(ImportRecord, Send("GET", path(of, "imports"), {"project_id": project_id}))


def undo_import(import_id: str, *, of: Kind = "keywords") -> Plan[ImportRecord]:
    """Gives the numbers that were taken back."""
    return fetch(ImportRecord, Send("POST", path(of, "imports", import_id, "undo")))
