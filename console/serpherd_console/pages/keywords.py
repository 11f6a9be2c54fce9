"""Tracked keywords: their ranks, and their history beside the competitors'."""

from datetime import datetime
from itertools import pairwise
from typing import Any, get_args

from fastapi import Response

from serpherd.models import Competitor, RankCheck, TrackedKeyword, TrackerPage
from serpherd.models.tracking import Feature
from serpherd_console import charts
from serpherd_console.api import PAGE_SIZE, RefusedError
from serpherd_console.pages import trackers
from serpherd_console.pages.keyword_fields import keyword_fields
from serpherd_console.pages.search import engine_names
from serpherd_console.visits import HexId, User, Visit

FILTERS = (*trackers.FILTERS, "site", "location", "country", "engine", "device")
FILTERS_AND_ORDER = (*FILTERS, "movement", "over", "feature", "sort")
CHECKS_SHOWN, MOST_CHECKS = 90, 1000
RIVALS_SHOWN = 4


async def _list(visit: Visit) -> Response:
    wanted = visit.query(*FILTERS_AND_ORDER)
    asked = {"limit": PAGE_SIZE, "totals": True, **wanted, **visit.query("cursor")}
    page = await visit.api.get(TrackerPage[TrackedKeyword], "keywords", **asked)
    context = await trackers.list_context(visit, "keywords", wanted)
    return visit.page("tracking/keywords", page=page, features=get_args(Feature), **context)


routes = trackers.shared_routes("keywords", FILTERS_AND_ORDER, _list)


async def _checks(visit: Visit, keyword_id: str, **lens: Any) -> list[RankCheck]:
    period = visit.query("since", "until")
    asked = {"limit": MOST_CHECKS if period else CHECKS_SHOWN, **period, **lens}
    return (await visit.api.page(RankCheck, "keywords", keyword_id, "history", **asked)).items


def _ranks(checks: list[RankCheck]) -> charts.Ranks:
    """The ranks to chart. Failed checks are skipped, since they say nothing of the rank."""
    return [(check.checked_at, check.position) for check in checks if check.status != "failed"]


def _breaks(checks: list[RankCheck]) -> list[tuple[datetime, str]]:
    """The first check of each changed search. The checks come newest first."""
    answered = [check for check in checks if check.status != "failed"]
    return [
        (
            new.checked_at,
            f"Moved to {new.location}"
            if new.location not in (None, old.location)
            else "Search changed",
        )
        for new, old in pairwise(answered)
        if new.search != old.search
    ]


@routes.get("/{keyword_id}")
async def show_keyword(keyword_id: HexId, visit: User) -> Response:
    keyword = await visit.api.get(TrackedKeyword, "keywords", keyword_id)
    choices = await trackers.project_choices(visit, keyword.project_id)
    lens = {"engine": keyword.engines[0], "device": keyword.devices[0]}
    lens |= visit.query("engine", "device")
    checks = await _checks(visit, keyword_id, **lens)
    everyone = (await visit.api.page(Competitor, "keywords", keyword_id, "competitors")).items
    field = [site for site in everyone if {"engine": site.engine, "device": site.device} == lens]

    sites = {keyword.domain: _ranks(checks)} if keyword.domain else {}
    named = choices["project"].competitors if choices["project"] else []
    listed = [site.domain for site in field if not site.is_target]
    rivals = dict.fromkeys([*visit.query("compare").values(), *named, *listed])
    for domain in [each for each in rivals if each != keyword.domain][:RIVALS_SHOWN]:
        try:  # the table lists hosts, so their lines leave out subdomains too
            whose = {"domain": domain, "subdomains": domain not in listed}
            sites[domain] = _ranks(await _checks(visit, keyword_id, **whose, **lens))
        except RefusedError as refusal:
            if refusal.status != 422:  # a scraped host need not be one that the API accepts
                raise
    shown = {"checks": checks, "field": field, "chart": charts.rank_history(sites, _breaks(checks))}
    shown |= {"period": visit.query("since", "until"), "lens": lens}
    return visit.page("tracking/keyword", keyword=keyword, **shown, **choices)


@routes.get("/{keyword_id}/edit")
async def edit_form(keyword_id: HexId, visit: User) -> Response:
    keyword = await visit.api.get(TrackedKeyword, "keywords", keyword_id)
    context = await trackers.project_choices(visit, keyword.project_id)
    context |= {"engines": await engine_names(visit), "editing": True}
    return visit.page("tracking/keyword_form", old=keyword, **context)


@routes.post("/{keyword_id}/edit")
async def change_keyword(keyword_id: HexId, visit: User) -> Response:
    form = visit.form
    with form:
        body = form.changed(keyword_fields(form))
        if form.chosen("is_label") and "location" in body:
            body |= form.texts("geo_location")
        await visit.api.call("PATCH", "keywords", keyword_id, body=body)
        return visit.go(f"keywords/{keyword_id}", "The keyword is saved.")
    return await edit_form(keyword_id, visit)
