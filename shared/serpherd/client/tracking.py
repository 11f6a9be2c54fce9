"""Tracked keywords and tracked anchor checks."""

from collections.abc import Iterable
from typing import IO, Literal, Unpack

from serpherd.client.fields import AnchorTracking, KeywordTracking, TrackerFilter
from serpherd.client.methods import iteration, operation
from serpherd.client.plans import Plan, Send, Stream, path
from serpherd.client.splitting import bodies, listed
from serpherd.client.tasks import Submitted, Tasks
from serpherd.models.tracking import (
    AnchorCheck,
    AnchorLink,
    Competitor,
    KeywordImport,
    RankCheck,
    TrackedAnchor,
    TrackedKeyword,
)


class Tracking(Tasks):
    @operation
    def track_keywords(
        self, keywords: Iterable[str], **fields: Unpack[KeywordTracking]
    ) -> Plan[list[TrackedKeyword]]:
        """Check these keywords on a schedule. One that is tracked already is given unchanged."""
        tracked: list[TrackedKeyword] = []
        for body in bodies(keywords, fields):
            request = Send("POST", "/keywords", content=body, is_harmless=True)
            tracked += yield from self._list(TrackedKeyword, request)
        return tracked

    @operation
    def import_keywords(
        self,
        content: bytes,
        *,
        dry_run: bool = False,
        header_row: int | None = None,
        sheet: str | None = None,
        **defaults: Unpack[KeywordTracking],
    ) -> Plan[KeywordImport]:
        """Track the keywords of a list, a CSV file or a workbook."""
        params = {"dry_run": dry_run, "header_row": header_row, "sheet": sheet, **defaults}
        request = Send("POST", "/keywords/import", params, content=content)
        return self._fetch(KeywordImport, request)

    @operation
    def export_keywords(
        self, into: IO[bytes], *, format: Literal["csv", "jsonl"] = "csv", history: bool = False
    ) -> Plan[None]:
        """Stream the tracked keywords, or their whole history, into a binary file."""
        route = "/keywords/history/export" if history else "/keywords/export"
        return self._do(Send("GET", route, {"format": format}, into=into))

    @iteration
    def keywords(self, **filters: Unpack[TrackerFilter]) -> Stream[TrackedKeyword]:
        return self._each(TrackedKeyword, "/keywords", None, **filters)

    @operation
    def keyword(self, keyword_id: str) -> Plan[TrackedKeyword]:
        return self._fetch(TrackedKeyword, Send("GET", path("keywords", keyword_id)))

    @operation
    def change_keyword(
        self, keyword_id: str, **fields: Unpack[KeywordTracking]
    ) -> Plan[TrackedKeyword]:
        return self._fetch(TrackedKeyword, Send("PATCH", path("keywords", keyword_id), json=fields))

    @operation
    def run_keyword(self, keyword_id: str) -> Plan[Submitted]:
        """Check it now, besides its schedule."""
        return self._submit(path("keywords", keyword_id, "run"), [b""], None)

    @iteration
    def keyword_history(
        self, keyword_id: str, *, domain: str | None = None, limit: int | None = None
    ) -> Stream[RankCheck]:
        """Newest first. With `domain`, the ranks of that site in the same checks."""
        return self._each(RankCheck, path("keywords", keyword_id, "history"), limit, domain=domain)

    @operation
    def competitors(self, keyword_id: str) -> Plan[list[Competitor]]:
        return self._list(Competitor, Send("GET", path("keywords", keyword_id, "competitors")))

    @operation
    def delete_keyword(self, keyword_id: str) -> Plan[None]:
        """Its history goes with it."""
        return self._do(Send("DELETE", path("keywords", keyword_id)))

    @operation
    def track_anchor(
        self, domain: str, keys: Iterable[str], **fields: Unpack[AnchorTracking]
    ) -> Plan[TrackedAnchor]:
        """Check a site's links on a schedule."""
        body = {"domain": domain, "anchor_key": listed(keys), **fields}
        request = Send("POST", "/anchors", json=body, is_harmless=True)
        return (yield from self._list(TrackedAnchor, request))[0]

    @iteration
    def anchors(self, **filters: Unpack[TrackerFilter]) -> Stream[TrackedAnchor]:
        return self._each(TrackedAnchor, "/anchors", None, **filters)

    @operation
    def anchor(self, anchor_id: str) -> Plan[TrackedAnchor]:
        return self._fetch(TrackedAnchor, Send("GET", path("anchors", anchor_id)))

    @operation
    def change_anchor(
        self, anchor_id: str, **fields: Unpack[AnchorTracking]
    ) -> Plan[TrackedAnchor]:
        return self._fetch(TrackedAnchor, Send("PATCH", path("anchors", anchor_id), json=fields))

    @operation
    def run_anchor(self, anchor_id: str) -> Plan[Submitted]:
        return self._submit(path("anchors", anchor_id, "run"), [b""], None)

    @iteration
    def anchor_history(self, anchor_id: str, *, limit: int | None = None) -> Stream[AnchorCheck]:
        return self._each(AnchorCheck, path("anchors", anchor_id, "history"), limit)

    @operation
    def anchor_links(self, anchor_id: str) -> Plan[list[AnchorLink]]:
        """The links that the site is known to have now."""
        return self._list(AnchorLink, Send("GET", path("anchors", anchor_id, "links")))

    @operation
    def delete_anchor(self, anchor_id: str) -> Plan[None]:
        return self._do(Send("DELETE", path("anchors", anchor_id)))
