"""Trackers and their checks as clients see them."""

from collections.abc import Iterator
from itertools import product

from msgspec.structs import asdict

from serpherd import models
from serpherd_core.domain.tracking.checks import AnchorsChecked, Check, RankChecked, Result
from serpherd_core.domain.tracking.links import LinkStanding, status_of
from serpherd_core.domain.tracking.ranks import RankStanding, history_row, is_target, target_rank
from serpherd_core.domain.tracking.standings import Standing
from serpherd_core.domain.tracking.trackers import Keyword, Tracker, flat_fields


def tracker_view(tracker: Tracker, standing: Standing) -> models.Model:
    fields = {k: v for k, v in flat_fields(tracker).items() if k not in ("owner", "last_run")}
    if isinstance(standing, LinkStanding):
        latest = standing.latest
        return models.TrackedAnchor(
            **fields,
            check_status=latest.status if latest else None,
            checked_at=latest.moment[0] if latest else None,
            truncated=bool(latest and latest.truncated),
            link_count=len(standing.links),
        )
    assert isinstance(tracker, Keyword)
    return models.TrackedKeyword(**fields, ranks=list(_ranks(tracker, standing)))


def _ranks(keyword: Keyword, standing: RankStanding) -> Iterator[models.Rank]:
    for engine, device in product(keyword.engines, keyword.devices):
        series = standing.of(engine, device)
        if latest := series.latest:
            before = series.last_two and series.last_two[0].position
            yield models.Rank(
                **dict(history_row(latest, engine, device)),
                best=series.best,
                change=before - latest.position if before and latest.position else None,
                recent=[position for _, _, position in series.recent],
            )


def check_view(check: Check, tracker: Tracker) -> models.Model:
    if isinstance(check, AnchorsChecked):
        return models.AnchorCheck(
            task_id=check.id,
            checked_at=check.checked_at,
            status=status_of(check),
            truncated=check.truncated,
            matches=[models.AnchorLink(**asdict(match)) for match in check.matches or ()],
        )
    assert isinstance(tracker, Keyword)
    return history_row(target_rank(check, tracker), check.engine, check.device)


def competitor_views(check: RankChecked, keyword: Keyword) -> Iterator[models.Competitor]:
    """Each site once, at its best position. A target that is a path is a site of its own."""
    best: dict[tuple[str, bool], Result] = {}
    for result in check.results or ():
        if result.link:
            best.setdefault((result.host, is_target(result, keyword)), result)
    for (domain, own), result in best.items():
        yield models.Competitor(
            domain=domain,
            engine=check.engine,
            device=check.device,
            position=result.position,
            link=result.link,
            checked_at=check.checked_at,
            is_target=own,
        )
