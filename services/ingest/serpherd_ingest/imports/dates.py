"""Dates as rank trackers write them, in a heading or a cell."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

SLASHED = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d{4})")
DATE = (
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+(?:Z|[+-][\d:]+)?)?|20\d{6}|\d{4}/\d\d?/\d\d?"
    r"|\d\d?[./-]\d\d?[./-]\d{4}|[A-Za-z]{3,9}[ -]\d\d?,? \d{4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}"
)
# Such as `2026-01-05`, `Position 2026-01-05`, or Semrush's `*.shop.example/*_20260105_landing`.
DATED = re.compile(
    rf"(?:(?P<site>[^\s_]{{1,200}}\.\S{{1,200}})_|(?i:position|rank)[ _:(]+)?(?P<date>{DATE})\)?"
    r"(?:[ _](?i:position|rank)|(?P<link>[ _](?i:landing|url)))?"
)
STYLES = "%Y/%m/%d", "%d.%m.%Y", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y"


def is_day_first(texts: Iterable[str]) -> bool | None:
    """Whether `01/02/2026` is in February, if another date of the file shows it."""
    for found in filter(None, map(SLASHED.fullmatch, texts)):
        if max(int(found[1]), int(found[2])) > 12:
            return int(found[1]) > 12
    return None


def read_date(text: str, day_first: bool | None) -> datetime:
    """A day is its first moment in UTC, so that a check on that day follows it."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        moment = moment.replace(microsecond=moment.microsecond // 1000 * 1000)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    styles: Iterable[str] = STYLES
    if found := SLASHED.fullmatch(text):
        if day_first is None and int(found[1]) != int(found[2]):
            raise ValueError(f'"{text}" could be two days; say which with `day_first`')
        styles = ["%d/%m/%Y" if day_first else "%m/%d/%Y"]
    plain = text.replace("-", "/" if found else " ").replace(",", "")
    for style in styles:
        with suppress(ValueError):
            return datetime.strptime(plain, style).replace(tzinfo=UTC)
    raise ValueError(f'"{text[:40]}" is not a date, such as 2026-01-31')
