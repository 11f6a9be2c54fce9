"""Tracked keywords: their ranks, and their history beside the competitors'."""

from typing import Any

from fastapi import Response

from serpherd.models import Competitor, KeywordImport, RankCheck, TrackedKeyword
from serpherd_console import charts
from serpherd_console.api import RefusedError
from serpherd_console.forms import Form
from serpherd_console.pages.search import engine_names, search_fields
from serpherd_console.pages.trackers import FILTERS, schedule_fields, shared_routes
from serpherd_console.visits import HexId, User, Visit

routes = shared_routes("keywords")

CHECKS_SHOWN = 90
RIVALS_SHOWN = 4


def _fields(form: Form) -> dict[str, Any]:
    target = form.texts("domain") | form.flags("subdomains")
    return search_fields(form) | schedule_fields(form) | target


@routes.get("")
async def list_keywords(visit: User) -> Response:
    wanted = visit.query(*FILTERS)
    keywords = await visit.api.page(TrackedKeyword, "keywords", **wanted, **visit.query("cursor"))
    return visit.page("tracking/keywords", keywords=keywords, wanted=wanted)


@routes.get("/import")
async def import_form(visit: User) -> Response:
    return visit.page("tracking/keyword_form", keyword=None, engines=await engine_names(visit))


@routes.post("/import")
async def import_keywords(visit: User) -> Response:
    form, told = visit.form, []
    with form:
        query = _fields(form) | form.filled("sheet", "header_row", "encoding")
        parts: dict[str, Any] = {"file": form.file, "query": query}
        # Typed lines are not sent as a file, in which a comma would start a new column.
        if form.lines("keywords") or not form.file:
            if form.file:  # so that a bad file stops the typed keywords too
                trial = parts | {"query": query | {"dry_run": True}}
                await visit.api.post(KeywordImport, "keywords", "import", **trial)
            body = {"keywords": form.lines("keywords"), **_fields(form)}
            await visit.api.call("POST", "keywords", body=body)
            told.append("The typed keywords are tracked.")
        if form.file:
            done = await visit.api.post(KeywordImport, "keywords", "import", **parts)
            told.append(f"From the file: {done.created:,} new, {done.existing:,} tracked already.")
            if done.encoding not in (None, "utf-8"):
                told.append(f"It was read as {done.encoding}.")
            if done.header_row and done.header_row > 1:
                told.append(f"Its header is in row {done.header_row}.")
            if done.ignored_columns:
                told.append(f"Columns left out: {', '.join(done.ignored_columns):.200}.")
        return visit.go("keywords", " ".join(told))
    return await import_form(visit)


async def _checks(visit: Visit, keyword_id: str, **lens: str) -> list[RankCheck]:
    route = "keywords", keyword_id, "history"
    return (await visit.api.page(RankCheck, *route, limit=CHECKS_SHOWN, **lens)).items


def _ranks(checks: list[RankCheck]) -> charts.Ranks:
    """The ranks to chart. Failed checks are skipped, since they say nothing of the rank."""
    return [(check.checked_at, check.position) for check in checks if check.status != "failed"]


@routes.get("/{keyword_id}")
async def show_keyword(keyword_id: HexId, visit: User) -> Response:
    keyword = await visit.api.get(TrackedKeyword, "keywords", keyword_id)
    lens = {"engine": keyword.engines[0], "device": keyword.devices[0]}
    lens |= visit.query("engine", "device")
    checks = await _checks(visit, keyword_id, **lens)
    everyone = (await visit.api.page(Competitor, "keywords", keyword_id, "competitors")).items
    field = [site for site in everyone if {"engine": site.engine, "device": site.device} == lens]

    sites = {keyword.domain: _ranks(checks)} if keyword.domain else {}
    rivals = [*visit.query("compare").values(), *(s.domain for s in field if not s.is_target)]
    for domain in list(dict.fromkeys(rivals))[:RIVALS_SHOWN]:
        try:
            sites[domain] = _ranks(await _checks(visit, keyword_id, domain=domain, **lens))
        except RefusedError as refusal:
            if refusal.status != 422:  # a scraped host need not be one that the API accepts
                raise
    shown = {"checks": checks, "field": field, "chart": charts.rank_history(sites)}
    return visit.page("tracking/keyword", keyword=keyword, lens=lens, **shown)


@routes.get("/{keyword_id}/edit")
async def edit_form(keyword_id: HexId, visit: User) -> Response:
    keyword = await visit.api.get(TrackedKeyword, "keywords", keyword_id)
    engines = await engine_names(visit)
    return visit.page("tracking/keyword_form", keyword=keyword, engines=engines, editing=True)


@routes.post("/{keyword_id}/edit")
async def change_keyword(keyword_id: HexId, visit: User) -> Response:
    with visit.form:
        body = visit.form.changed(_fields(visit.form))
        await visit.api.call("PATCH", "keywords", keyword_id, body=body)
        return visit.go(f"keywords/{keyword_id}", "The keyword is saved.")
    return await edit_form(keyword_id, visit)
