"""The ranks in a file: one on each row, as in our export, or one in each column with a date."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from serpherd_core.domain.tracking.checks import LAST_POSITION, URL_BYTES
from serpherd_core.net.links import host_and_path, points_to
from serpherd_core.web.problems import invalid
from serpherd_ingest.fields import as_url
from serpherd_ingest.files.tables import Table
from serpherd_ingest.imports.dates import DATED, is_day_first, read_date

EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
POSITION = re.compile(r"#?(\d{1,4})(?:[.,]0+)?")
BEYOND = re.compile(r"(?:>|not in top) ?(\d{1,3})|(\d{1,3})\+", re.IGNORECASE)
UNRANKED = ("-", "–", "—", "0", "nr", "not ranked", "not ranking", "unranked")
UNKNOWN = ("", "n/a", "na", "?")


class PastRank(NamedTuple):
    at: datetime
    position: int | None
    link: str | None
    depth: int
    is_earlier: bool = False  # our export says that its search has been changed since


class DatedColumn(NamedTuple):
    heading: str
    at: datetime
    site: tuple[str, str] | None
    link_heading: str | None


class PastRanks:
    """Reads the rows of one table. Its methods raise a 422."""

    def __init__(self, table: Table, day_first: bool | None, now: datetime) -> None:
        dated = [found for name in table.fields if (found := DATED.fullmatch(name))]
        texts = [each["date"] for each in dated]
        texts += (record.cells.get("checked_at", "") for record in table.records)
        self._day_first = is_day_first(texts) if day_first is None else day_first
        self._now, self._moments = now, dict[str, datetime]()
        links = {(each["site"], each["date"]): each[0] for each in dated if each["link"]}
        self._columns = [
            DatedColumn(
                each[0],
                self._moment("file", each["date"]),
                _site(each["site"]),
                links.get((each["site"], each["date"])),
            )
            for each in dated
            if not each["link"]
        ]
        if not self._columns and not {"checked_at", "position"} <= {*table.fields}:
            cause = "has no column headed by a date, nor the columns `date` and `position`"
            raise invalid(("file", cause))

    def _moment(self, field: str, text: str) -> datetime:
        if text not in self._moments:
            try:
                self._moments[text] = read_date(text, self._day_first)
            except ValueError as error:
                raise invalid((field, str(error))) from None
        if not EARLIEST <= self._moments[text] <= self._now:
            raise invalid((field, f'"{text}" is in the future, or before the year 2000'))
        return self._moments[text]

    def of_row(self, cells: Mapping[str, str], domain: str) -> Iterator[PastRank]:
        """Columns that name another site are a competitor's."""
        if not self._columns:
            at = self._moment("date", cells.get("checked_at", ""))
            text = cells.get("position", "-" if cells.get("outcome") == "unranked" else "")
            link, depth = cells.get("link"), cells.get("depth", "")
            for rank in _rank("position", at, text, link, domain, depth):
                yield rank._replace(is_earlier="changed_since" in cells)
            return
        if not (own := [c for c in self._columns if c.site in (None, host_and_path(domain))]):
            raise invalid(("domain", f"the file's columns hold no ranks of {domain}"))
        for heading, at, _, link in own:
            yield from _rank(heading, at, cells.get(heading, ""), cells.get(link or ""), domain)


def _site(pattern: str | None) -> tuple[str, str] | None:
    try:
        return host_and_path(pattern.strip("*").lstrip(".")) if pattern else None
    except ValueError:
        raise invalid(("file", f'has a column for "{pattern}", which is no site')) from None


def _rank(
    field: str, at: datetime, text: str, link: str | None, domain: str, depth: str = ""
) -> Iterator[PastRank]:
    """Nothing if the cell tells of no check."""
    looked = int(depth) if re.fullmatch(r"[0-9]{1,3}", depth) else 0
    if (beyond := BEYOND.fullmatch(text)) or text.lower() in UNRANKED:
        yield PastRank(at, None, None, int(beyond[1] or beyond[2]) if beyond else looked)
    elif (found := POSITION.fullmatch(text)) and 1 <= int(found[1]) <= LAST_POSITION:
        url = f"https://{domain.partition('/')[0]}{link}" if link and link[0] == "/" else link
        is_own = url and len(url) <= URL_BYTES and points_to(url, domain)
        yield PastRank(at, int(found[1]), as_url(url) if url and is_own else None, looked)
    elif text.lower() not in UNKNOWN:
        raise invalid((field[:100], f'"{text[:40]}" is not a position, nor "-" for unranked'))
