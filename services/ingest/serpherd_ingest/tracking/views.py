"""Trackers and their checks as clients see them. `serpherd.models` describes the same shapes."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from msgspec.structs import asdict, replace

from serpherd.stores.mongo import Mongo
from serpherd.tracking import standings
from serpherd.tracking.checks import AnchorsChecked, Check, RankChecked, Result
from serpherd.tracking.links import LinkStanding, status_of
from serpherd.tracking.ranks import RankStanding, history_row, is_target, mark_of
from serpherd.tracking.standings import Standing
from serpherd.tracking.trackers import Keyword, Tracker
from serpherd_ingest.tracking.schemas import Lens

View = dict[str, Any]


async def tracker_views(mongo: Mongo, trackers: Sequence[Tracker]) -> list[View]:
    current = await standings.load(mongo, trackers)
    return [settings_view(each) | _standing_view(each, current[each.id]) for each in trackers]


def settings_view(tracker: Tracker) -> View:
    view = {k: v for k, v in asdict(tracker).items() if k not in ("owner", "last_run")}
    if isinstance(tracker, Keyword) and tracker.geo_location:
        view["geo_location"] = asdict(tracker.geo_location)
    return view


def _standing_view(tracker: Tracker, standing: Standing) -> View:
    if isinstance(standing, LinkStanding):
        latest = standing.latest
        return {
            "check_status": latest and latest.status,
            "checked_at": latest and latest.moment[0],
            "truncated": bool(latest and latest.truncated),
            "link_count": len(standing.links),
        }
    assert isinstance(tracker, Keyword)
    return {"ranks": list(_ranks(tracker, standing))}


def _ranks(keyword: Keyword, standing: RankStanding) -> Iterator[View]:
    for engine, device in product(keyword.engines, keyword.devices):
        series = standing.of(engine, device)
        if latest := series.latest:
            before = series.step and series.step[0].position
            yield history_row(latest, engine, device) | {
                "best": series.best,
                "change": before - latest.position if before and latest.position else None,
                "recent": [position for _, _, position in series.recent],
            }


def through(lens: Lens, tracker: Tracker) -> Tracker:
    """The keyword, as if its target were the one that the lens names."""
    target = lens.model_dump(include={"domain", "subdomains"}, exclude_none=True)
    return replace(tracker, **target)


def check_view(check: Check, tracker: Tracker) -> View:
    if isinstance(check, AnchorsChecked):
        return {
            "task_id": check.id,
            "checked_at": check.checked_at,
            "status": status_of(check),
            "truncated": check.truncated,
            "matches": check.matches or (),
        }
    assert isinstance(tracker, Keyword)
    return history_row(mark_of(check, tracker), check.engine, check.device)


def competitor_views(check: RankChecked, keyword: Keyword) -> Iterator[View]:
    """Each site once, at its best position. A target that is a path is a site of its own."""
    best: dict[tuple[str, bool], Result] = {}
    for result in check.results or ():
        if result.link:
            best.setdefault((result.host, is_target(result, keyword)), result)
    for (domain, own), result in best.items():
        yield {
            "domain": domain,
            "engine": check.engine,
            "device": check.device,
            "position": result.position,
            "link": result.link,
            "checked_at": check.checked_at,
            "is_target": own,
        }
