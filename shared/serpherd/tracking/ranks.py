"""Where a keyword's target ranks: in one check, and over all of them.

A standing is the same in whatever order its checks arrive, so a late one cannot corrupt it.
"""

from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from serpherd.text import host_and_path, points_to
from serpherd.tracking.checks import Moment, RankChecked, Result
from serpherd.tracking.trackers import Keyword

RECENT = 30


class Mark(Struct, frozen=True):
    """One check, as it concerns the target."""

    moment: Moment
    search: str
    failed: bool
    position: int | None
    link: str | None
    depth: int


class Series(Struct, frozen=True):
    """The checks for one engine and device. Each list ends with the latest."""

    latest: Mark | None = None
    answered: tuple[Mark, ...] = ()  # the last two that did not fail
    recent: tuple[tuple[datetime, str, int | None], ...] = ()
    best: int | None = None

    @property
    def step(self) -> tuple[Mark, Mark] | None:
        """The last two answers, unless the place, depth or language changed between them."""
        match self.answered:
            case (previous, current) if previous.search == current.search:
                return previous, current
        return None


class RankStanding(Struct, frozen=True, tag=True):
    subject: str
    series: dict[str, Series] = {}

    def of(self, engine: str, device: str) -> Series:
        return self.series.get(f"{engine} {device}", Series())


def is_target(result: Result, keyword: Keyword) -> bool:
    domain = keyword.domain
    return bool(domain and points_to(result.link, domain, subdomains=keyword.subdomains))


def mark_of(check: RankChecked, keyword: Keyword) -> Mark:
    results = check.results or ()
    host = host_and_path(keyword.domain)[0] if keyword.domain else ""
    # Comparing the stored host first spares parsing every link of a long history.
    hit = next((r for r in results if r.host.endswith(host) and is_target(r, keyword)), None)
    position, link = (hit.position, hit.link) if hit else (None, None)
    depth = results[-1].position if results else 0
    return Mark(check.moment, check.search, check.results is None, position, link, depth)


def evolve(standing: RankStanding, check: RankChecked, keyword: Keyword) -> RankStanding:
    old, mark = standing.of(check.engine, check.device), mark_of(check, keyword)
    answered = old.answered if mark.failed else (*old.answered, mark)
    new = Series(
        latest=old.latest if old.latest and old.latest.moment > mark.moment else mark,
        answered=tuple(sorted(answered, key=lambda each: each.moment)[-2:]),
        recent=tuple(sorted([*old.recent, (*mark.moment, mark.position)])[-RECENT:]),
        best=min(filter(None, (old.best, mark.position)), default=None),
    )
    return replace(standing, series={**standing.series, f"{check.engine} {check.device}": new})


def history_row(mark: Mark, engine: str, device: str) -> dict[str, Any]:
    checked_at, task_id = mark.moment
    return {
        "task_id": task_id,
        "checked_at": checked_at,
        "engine": engine,
        "device": device,
        "status": "failed" if mark.failed else "ranked" if mark.position else "unranked",
        "position": mark.position,
        "link": mark.link,
        "depth": mark.depth,
    }
