"""Tracked keywords and tracked anchor checks."""

from collections.abc import Iterable
from typing import IO, Literal, Unpack

from serpherd.fields import AnchorTracking, KeywordTracking, TrackerFilter
from serpherd.models.tracking import (
    AnchorCheck,
    AnchorLink,
    Competitor,
    KeywordImport,
    RankCheck,
    TrackedAnchor,
    TrackedKeyword,
)
from serpherd.operations.tasks import Submitted, submit
from serpherd.plans import Plan, Send, Stream, fetch, fetch_each, fetch_list, path, perform
from serpherd.splitting import bodies, listed


def track_keywords(
    keywords: Iterable[str], **fields: Unpack[KeywordTracking]
) -> Plan[list[TrackedKeyword]]:
    """Check these keywords on a schedule. One that is tracked already is given unchanged."""
    tracked: list[TrackedKeyword] = []
    for body in bodies(keywords, fields):
        request = Send("POST", "/keywords", content=body, is_harmless=True)
        tracked += yield from fetch_list(TrackedKeyword, request)
    return tracked


def import_keywords(
    content: bytes,
    *,
    dry_run: bool = False,
    header_row: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **defaults: Unpack[KeywordTracking],
) -> Plan[KeywordImport]:
    """Track the keywords of a list, a CSV file or a workbook."""
    params = {"dry_run": dry_run, "header_row": header_row, "sheet": sheet, **defaults}
    place = defaults.get("geo_location")
    params |= {"encoding": encoding, "geo_location": place and "{lat},{lng}".format_map(place)}
    request = Send("POST", "/keywords/import", params, content=content)
    return fetch(KeywordImport, request)


def export_keywords(
    into: IO[bytes], *, format: Literal["csv", "jsonl"] = "csv", history: bool = False
) -> Plan[None]:
    """Stream the tracked keywords, or their whole history, into a binary file."""
    route = "/keywords/history/export" if history else "/keywords/export"
    return perform(Send("GET", route, {"format": format}, into=into))


def keywords(**filters: Unpack[TrackerFilter]) -> Stream[TrackedKeyword]:
    return fetch_each(TrackedKeyword, "/keywords", None, **filters)


def keyword(keyword_id: str) -> Plan[TrackedKeyword]:
    return fetch(TrackedKeyword, Send("GET", path("keywords", keyword_id)))


def change_keyword(keyword_id: str, **fields: Unpack[KeywordTracking]) -> Plan[TrackedKeyword]:
    return fetch(TrackedKeyword, Send("PATCH", path("keywords", keyword_id), json=fields))


def run_keyword(keyword_id: str) -> Plan[Submitted]:
    """Check it now, besides its schedule."""
    return submit(path("keywords", keyword_id, "run"), [b""], None)


def keyword_history(
    keyword_id: str, *, domain: str | None = None, limit: int | None = None
) -> Stream[RankCheck]:
    """Newest first. With `domain`, the ranks of that site in the same checks."""
    return fetch_each(RankCheck, path("keywords", keyword_id, "history"), limit, domain=domain)


def competitors(keyword_id: str) -> Plan[list[Competitor]]:
    return fetch_list(Competitor, Send("GET", path("keywords", keyword_id, "competitors")))


def delete_keyword(keyword_id: str) -> Plan[None]:
    """Its history goes with it."""
    return perform(Send("DELETE", path("keywords", keyword_id)))


def track_anchor(
    domain: str, keys: Iterable[str], **fields: Unpack[AnchorTracking]
) -> Plan[TrackedAnchor]:
    """Check a site's links on a schedule."""
    body = {"domain": domain, "anchor_key": listed(keys), **fields}
    request = Send("POST", "/anchors", json=body, is_harmless=True)
    return (yield from fetch_list(TrackedAnchor, request))[0]


def anchors(**filters: Unpack[TrackerFilter]) -> Stream[TrackedAnchor]:
    return fetch_each(TrackedAnchor, "/anchors", None, **filters)


def anchor(anchor_id: str) -> Plan[TrackedAnchor]:
    return fetch(TrackedAnchor, Send("GET", path("anchors", anchor_id)))


def change_anchor(anchor_id: str, **fields: Unpack[AnchorTracking]) -> Plan[TrackedAnchor]:
    return fetch(TrackedAnchor, Send("PATCH", path("anchors", anchor_id), json=fields))


def run_anchor(anchor_id: str) -> Plan[Submitted]:
    return submit(path("anchors", anchor_id, "run"), [b""], None)


def anchor_history(anchor_id: str, *, limit: int | None = None) -> Stream[AnchorCheck]:
    return fetch_each(AnchorCheck, path("anchors", anchor_id, "history"), limit)


def anchor_links(anchor_id: str) -> Plan[list[AnchorLink]]:
    """The links that the site is known to have now."""
    return fetch_list(AnchorLink, Send("GET", path("anchors", anchor_id, "links")))


def delete_anchor(anchor_id: str) -> Plan[None]:
    return perform(Send("DELETE", path("anchors", anchor_id)))
