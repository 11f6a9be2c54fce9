"""Reads what a report needs: each keyword's roll-up, and its latest result page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from serpherd import models
from serpherd_core.domain.tracking import days, rollups, series
from serpherd_core.domain.tracking.checks import RankChecked
from serpherd_core.domain.tracking.days import DAY, LAYOUT
from serpherd_core.domain.tracking.projects import Project
from serpherd_core.domain.tracking.ranks import own_site, rank_of
from serpherd_core.domain.tracking.reports import Period, Tally
from serpherd_core.domain.tracking.rollups import Rollups, Row
from serpherd_core.domain.tracking.trackers import Keyword
from serpherd_core.runtime import clock
from serpherd_core.runtime.budget import SharedBudget
from serpherd_core.runtime.read_ahead import read_ahead
from serpherd_core.stores.checks import CheckFilter, CheckStore
from serpherd_core.stores.standings import StandingStore
from serpherd_core.stores.trackers import TrackerStore
from serpherd_core.web.problems import invalid
from serpherd_ingest.projects.access import Scope
from serpherd_ingest.projects.schemas import ReportQuery
from serpherd_ingest.trackers.listing import filter_of

PAGE = 500
USUAL_DAYS = 30

Overlapping = list[Row]  # of several trackers, which count as one


def period_of(asked: ReportQuery) -> Period:
    since, until = asked.bounds()
    now = days.milliseconds(clock.now()) + 1
    end = min(days.milliseconds(until), now) if until else now
    start = days.milliseconds(since) if since else ((end - 1) // DAY - USUAL_DAYS + 1) * DAY
    if start >= end:
        raise invalid(("since", "is in the future"))
    return Period(start, end)


def _pages(keywords: Sequence[Keyword]) -> list[list[Keyword]]:
    """Trackers that overlap share a page."""
    groups, pages = defaultdict(list), [list[Keyword]()]
    for keyword in keywords:
        groups[rollups.count_key(keyword)].append(keyword)
    for group in groups.values():
        if len(pages[-1]) >= PAGE:
            pages.append([])
        pages[-1] += group
    return pages


@dataclass
class Reports:
    _trackers: TrackerStore
    _standings: StandingStore
    _checks: CheckStore

    def __post_init__(self) -> None:
        self._turns = SharedBudget(2, 1)

    async def of(self, project: Project, asked: ReportQuery) -> models.Report:
        """Owners take turns, since a large report needs much time and memory."""
        async with self._turns.holding(project.owner, 1):
            return await self._of(project, asked)

    async def _of(self, project: Project, asked: ReportQuery) -> models.Report:
        tally = Tally(project, period_of(asked))
        wanted = filter_of(Keyword, Scope(project.owner, "viewer", project), asked)
        keywords = [each for each in await self._trackers.keywords(wanted) if each.domain]
        latest: dict[str, Row] = {}
        async for page, stored in read_ahead(_pages(keywords), self._standings.rollups):
            groups = defaultdict(list)
            for keyword in page:
                key = rollups.count_key(keyword)
                for row in rollups.rows_of(keyword, asked.engine, asked.device):
                    groups[key, row.engine, row.device].append(row)
            points = await self._points(list(groups.values()), stored, tally.period)
            latest |= tally.add([rows[0] for rows in groups.values()], points)
        await self._add_rivals(tally, latest)
        lists = tally.lists(asked.limit)
        checks = await self._checks.load(lists.check_ids())
        return tally.report(lists, {c.id: c for c in checks if isinstance(c, RankChecked)})

    async def _add_rivals(self, tally: Tally, latest: Mapping[str, Row]) -> None:
        ids, tally.imported = sorted(latest), len(latest)
        parts = [ids[start : start + 2 * PAGE] for start in range(0, len(ids), 2 * PAGE)]
        async for _, pages in read_ahead(parts, self._checks.result_pages):
            tally.imported -= len(pages)
            for check_id, page in pages.items():
                tally.rivals.add(latest[check_id].keyword, page)

    async def _points(
        self, groups: list[Overlapping], stored: Mapping[str, Mapping[str, bytes]], period: Period
    ) -> Rollups:
        """A period that begins or ends within a day may need answers that the roll-up left out."""
        packed = [
            rollups.merged([stored[k.id].get(series.key_of(e, d), b"") for k, e, d in rows])
            for rows in groups
        ]
        points = Rollups(packed)
        for moment in period:
            if unsure := points.may_lack(moment):
                places = {(k.id, e, d): (n, k) for n in unsure for k, e, d in groups[n]}
                bounds = days.moment_of(moment - moment % DAY), days.moment_of(moment)
                wanted = CheckFilter(list({each[0] for each in places}), None, None, *bounds)
                async for checks in self._checks.pages(wanted):
                    for check in checks:
                        assert isinstance(check, RankChecked)
                        if found := places.get((check.tracker, check.engine, check.device)):
                            n, keyword = found
                            packed[n] = rollups.merged([packed[n], _packed(check, keyword)])
                points = Rollups(packed)
        return points


def _packed(check: RankChecked, keyword: Keyword) -> bytes:
    rank = rank_of(check, own_site(keyword))
    is_answer = not rank.failed and series.counts_for(keyword, check)
    return LAYOUT.pack(*series.point_of(rank)) if is_answer else b""
