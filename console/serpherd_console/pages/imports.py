"""Adding keywords and past ranks: typed, or from a file that can be previewed and undone."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Response

from serpherd import models
from serpherd_console.api import RefusedError
from serpherd_console.formats import counted
from serpherd_console.forms import Form
from serpherd_console.pages.keyword_fields import keyword_fields, starting_values
from serpherd_console.pages.search import engine_names, with_places
from serpherd_console.pages.trackers import project_choices
from serpherd_console.visits import HexId, User, Visit

routes = APIRouter(prefix="/keywords")

KEYWORDS, HISTORY = ("keywords", "import"), ("keywords", "history", "import")
LAYOUT = ("sheet", "header_row", "encoding")
CLEARABLE = ("domain", "location", "geo_location", "country", "language", "tags", "webhook_url")
NOTICE_LIMIT = 900  # a cookie holds it


def _defaults(form: Form) -> dict[str, Any]:
    return with_places(form.entered(keyword_fields(form))) | form.filled("project_id")


def _layout(form: Form) -> dict[str, Any]:
    """With the preview's choices, unless they were made for another file or header."""
    layout = form.filled(*LAYOUT)
    is_stale = form.has_upload or any(form.text(n) != form.text(f"previewed.{n}") for n in LAYOUT)
    chosen = list(zip(form.chosen("field"), form.chosen("heading"), strict=False))
    if not chosen or is_stale:
        return layout
    fields = [field for field, _ in chosen if field]
    if twice := next((field for field in fields if fields.count(field) > 1), None):
        raise RefusedError(422, f"Two columns are chosen as {twice}. Leave one out.")
    dropped = [f"{field}:" for field in form.words("known") if field not in fields]
    return layout | {"columns": [*dropped, *(f"{f}:{heading}" for f, heading in chosen if f)]}


def _not_applied(found: list[models.NotApplied], count: int) -> Iterator[str]:
    if found:
        fields = ", ".join(dict.fromkeys(name for each in found for name in each.fields))
        advice = found[0].cause or "To apply that, tick “Update those that are tracked already”."
        which = f"{counted(count, 'keyword')}, such as “{found[0].name:.50}”"
        yield f"Not applied to {which}: {fields}. {advice}"


def _remarks(done: models.KeywordImport | models.HistoryImport) -> Iterator[str]:
    if isinstance(done, models.HistoryImport):
        yield f"{counted(done.checks, 'past rank')} from {done.first_day} to {done.last_day}."
        yield f"{counted(done.created, 'new keyword')}; {done.existing:,} ranks known already."
    else:
        existing = done.existing - done.repeated
        yield f"From the file: {done.created:,} new, {existing:,} tracked already."
        if done.updated:
            yield f"{done.updated:,} of those changed."
        for first in done.repeated_rows[:1]:
            example = f"row {first.row} is the same as row {first.same_as}"
            yield f"Repeats: {counted(done.repeated, 'row')}; {example}."
        yield from _not_applied(done.not_applied, done.not_applied_count)
    yield from done.notes
    if done.encoding not in (None, "utf-8"):
        yield f"It was read as {done.encoding}."
    if done.ignored_columns:
        yield f"Columns left out: {', '.join(done.ignored_columns):.200}."


async def _send_file(visit: Visit, route: tuple[str, ...], dry_run: bool) -> list[str]:
    form = visit.form
    query = _defaults(form) | _layout(form) | form.flags("update") | form.filled("day_first")
    query["without"] = [n for n, value in query.items() if value in (None, []) and n in CLEARABLE]
    if route == HISTORY:  # as the form shows them, since they say what the ranks are for
        query |= {name: form.words(name) for name in ("engines", "devices")}
    parts: dict[str, Any] = {"file": form.file, "query": query | {"dry_run": dry_run}}
    if route == HISTORY:
        return list(_remarks(await visit.api.post(models.HistoryImport, *route, **parts)))
    return list(_remarks(await visit.api.post(models.KeywordImport, *route, **parts)))


async def _send_typed(visit: Visit) -> list[str]:
    """Typed lines are not sent as a file, in which a comma would start a new column."""
    body = {"keywords": visit.form.lines("keywords"), **_defaults(visit.form)}
    parts: dict[str, Any] = {"body": body, "query": visit.form.flags("update")}
    done = await visit.api.post(models.Tracking[models.TrackedKeyword], "keywords", **parts)
    told = f"Typed: {done.created:,} new, {len(done.items) - done.created:,} tracked already."
    updated = [f"{done.updated:,} of those changed."] if done.updated else []
    return [told, *updated, *_not_applied(done.not_applied, len(done.not_applied))]


async def _form(visit: Visit, route: tuple[str, ...], trial: list[str] | None = None) -> Response:
    """With a file, it shows how that is read, and holds it for the next step."""
    form, preview = visit.form, None
    context = await project_choices(
        visit, form.text("project_id") or visit.query("project_id").get("project_id")
    )
    if form.file:
        with suppress(RefusedError):  # the import's own refusal has the cause
            parts: dict[str, Any] = {"file": form.file, "query": _layout(form)}
            preview = await visit.api.post(models.FilePreview, *route, "preview", **parts)
    recent = await visit.api.get(
        models.Page[models.ImportRecord], "keywords", "imports", **context["within"]
    )
    context |= {"preview": preview, "trial": trial, "kept_file": b64encode(form.file).decode()}
    context |= {"old": starting_values(context["project"]), "is_history": route == HISTORY}
    context |= {"engines": await engine_names(visit), "recent": recent.items[:10], "editing": True}
    return visit.page("tracking/import", **context)


async def _submit(visit: Visit, route: tuple[str, ...]) -> Response:
    form, told = visit.form, []
    with form:
        if not form.file and (route == HISTORY or form.chosen("preview")):
            raise RefusedError(422, "file: Choose a file first.")
        if form.chosen("preview"):
            return await _form(visit, route, await _send_file(visit, route, dry_run=True))
        if route == KEYWORDS and (form.lines("keywords") or not form.file):
            if form.file:  # so that a bad file stops the typed keywords too
                await _send_file(visit, route, dry_run=True)
            told += await _send_typed(visit)
        if form.file:
            told += await _send_file(visit, route, dry_run=False)
        within = urlencode(form.filled("project_id"))
        return visit.go(f"keywords?{within}".removesuffix("?"), " ".join(told)[:NOTICE_LIMIT])
    return await _form(visit, route)


@routes.get("/import")
async def keywords_form(visit: User) -> Response:
    return await _form(visit, KEYWORDS)


@routes.post("/import")
async def import_keywords(visit: User) -> Response:
    return await _submit(visit, KEYWORDS)


@routes.get("/history/import")
async def history_form(visit: User) -> Response:
    return await _form(visit, HISTORY)


@routes.post("/history/import")
async def import_history(visit: User) -> Response:
    return await _submit(visit, HISTORY)


@routes.post("/imports/{import_id}/undo")
async def undo(import_id: HexId, visit: User) -> Response:
    done = await visit.api.post(models.ImportRecord, "keywords", "imports", import_id, "undo")
    told = f"Removed {counted(done.created, 'keyword')} and {counted(done.checks, 'past rank')}"
    within = f"?project_id={done.project_id}" if done.project_id else ""
    return visit.go(f"keywords{within}", f"{told}, and put back {done.updated:,}.")
