"""Where a keyword's target ranks: in one check, and over all of them.

A standing is the same in whatever order its checks arrive, so a late one cannot corrupt it.
"""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from serpherd.models import RankCheck
from serpherd_core.domain.tracking.checks import Moment, RankChecked, Result
from serpherd_core.domain.tracking.trackers import Keyword
from serpherd_core.net.links import host_and_path, points_to

RECENT = 30


class TargetRank(Struct, frozen=True):
    """Where the target stood in one check."""

    moment: Moment
    search: str
    failed: bool
    position: int | None
    link: str | None
    depth: int


class Series(Struct, frozen=True):
    """The checks for one engine and device. Each list ends with the latest."""

    latest: TargetRank | None = None
    answered: tuple[TargetRank, ...] = ()  # the last two that did not fail
    recent: tuple[tuple[datetime, str, int | None], ...] = ()
    best: int | None = None

    @property
    def last_two(self) -> tuple[TargetRank, TargetRank] | None:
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


def target_rank(check: RankChecked, keyword: Keyword) -> TargetRank:
    """A target that was not found is unranked only if every place could be read."""
    results = check.results or ()
    hit = _find_target(check, keyword)
    unknown = check.inconclusive or (keyword.domain and _has_hidden_place(check))
    if check.results is None or (unknown and not hit):
        return TargetRank(check.moment, check.search, True, None, None, 0)
    position, link = (hit.position, hit.link) if hit else (None, None)
    return TargetRank(check.moment, check.search, False, position, link, _depth(results))


def confirm(
    standing: RankStanding, check: RankChecked, keyword: Keyword, is_recheck: bool
) -> tuple[RankChecked, bool]:
    """The check as it is to be stored, and whether to run it once more.

    A doubtful check is inconclusive. Its repeat is believed, unless the back end says itself that
    it could not look deep enough.
    """
    if not is_doubtful(standing, check, keyword):
        return check, False
    return replace(check, inconclusive=not is_recheck or check.cut_short), not is_recheck


def is_doubtful(standing: RankStanding, check: RankChecked, keyword: Keyword) -> bool:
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
    old, rank = standing.of(check.engine, check.device), target_rank(check, keyword)
    answered = old.answered if rank.failed else (*old.answered, rank)
    new = Series(
        latest=old.latest if old.latest and old.latest.moment > rank.moment else rank,
        answered=tuple(sorted(answered, key=lambda each: each.moment)[-2:]),
        recent=tuple(sorted([*old.recent, (*rank.moment, rank.position)])[-RECENT:]),
        best=min(filter(None, (old.best, rank.position)), default=None),
    )
    return replace(standing, series={**standing.series, f"{check.engine} {check.device}": new})


def history_row(rank: TargetRank, engine: str, device: str) -> RankCheck:
    checked_at, task_id = rank.moment
    return RankCheck(
        task_id=task_id,
        checked_at=checked_at,
        engine=engine,
        device=device,
        status="failed" if rank.failed else "ranked" if rank.position else "unranked",
        position=rank.position,
        link=rank.link,
        depth=rank.depth,
    )
