"""Where a keyword's target ranks: in one check, and over all of them.

A standing is the same in whatever order its checks arrive, so a late one cannot corrupt it.
"""

from collections.abc import Sequence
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
    """A target that was not found is unranked only if every place could be read."""
    results = check.results or ()
    hit = _find_target(check, keyword)
    unknown = check.inconclusive or (keyword.domain and _has_hidden_place(check))
    if check.results is None or (unknown and not hit):
        return Mark(check.moment, check.search, True, None, None, 0)
    position, link = (hit.position, hit.link) if hit else (None, None)
    return Mark(check.moment, check.search, False, position, link, _depth(results))


def weigh(
    standing: RankStanding, check: RankChecked, keyword: Keyword, is_recheck: bool
) -> tuple[RankChecked, bool]:
    """The check as it is to be stored, and whether to run it once more.

    A doubtful check is inconclusive. Its repeat is believed, unless the back end says itself that
    it could not look deep enough.
    """
    if not doubts(standing, check, keyword):
        return check, False
    return replace(check, inconclusive=not is_recheck or check.cut_short), not is_recheck


def doubts(standing: RankStanding, check: RankChecked, keyword: Keyword) -> bool:
    """Whether the check may have missed the target, and so is worth repeating.

    That is when the target is absent, and either a place hides its link or the list ends above
    the place where the target last stood.
    """
    if check.results is None or not keyword.domain or _find_target(check, keyword):
        return False
    earlier = [
        m for m in standing.of(check.engine, check.device).answered if m.moment < check.moment
    ]
    last_place = earlier[-1].position if earlier and earlier[-1].search == check.search else None
    return _has_hidden_place(check) or _depth(check.results) < (last_place or 0)


def _find_target(check: RankChecked, keyword: Keyword) -> Result | None:
    """Its best organic result, or else the featured snippet if that is the target's."""
    host = host_and_path(keyword.domain)[0] if keyword.domain else ""
    places = (*(check.results or ()), *filter(None, [check.snippet]))
    # Comparing the stored host first spares parsing every link of a long history.
    return next((r for r in places if r.host.endswith(host) and is_target(r, keyword)), None)


def _has_hidden_place(check: RankChecked) -> bool:
    return any(not result.link for result in check.results or ())


def _depth(results: Sequence[Result]) -> int:
    return results[-1].position if results else 0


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
