"""Which changes are worth a webhook. A first check, a failed one and a late one are not."""

from typing import Any, NamedTuple

from serpherd_core.domain.tracking.checks import AnchorsChecked, Check, RankChecked
from serpherd_core.domain.tracking.days import movement
from serpherd_core.domain.tracking.links import LinkStanding
from serpherd_core.domain.tracking.ranks import history_row
from serpherd_core.domain.tracking.series import RankStanding
from serpherd_core.domain.tracking.standings import Standing
from serpherd_core.domain.tracking.trackers import Anchor, Keyword, Tracker, flat_fields

PLACE_AND_PROJECT = ("location", "geo_location", "country", "language", "project_id")


class Alert(NamedTuple):
    type: str
    cause: str  # the same for the same change, which makes its `webhook-id`
    data: dict[str, Any]


def alerts_for(tracker: Tracker, before: Standing, after: Standing, check: Check) -> list[Alert]:
    match tracker, before, after, check:
        case Keyword() as keyword, _, RankStanding() as ranks, RankChecked() as ranked:
            return rank_alerts(keyword, ranks, ranked)
        case Anchor() as site, LinkStanding() as had, LinkStanding() as has, AnchorsChecked() as c:
            return link_alerts(site, had, has, c)
    return []


def reason_for(before: int | None, after: int | None, places: int) -> str | None:
    is_small = before and after and abs(before - after) < places
    return None if is_small or before == after else movement(before, after)


def rank_alerts(keyword: Keyword, after: RankStanding, check: RankChecked) -> list[Alert]:
    """Compares with the last answer, so a failure in between hides no change."""
    series = check.engine, check.device
    step = after.of(*series).last_two
    if not step or step[1].moment != check.moment:
        return []
    previous, current = step
    if previous.imported:  # another tracker's figure, which may have looked deeper
        return []
    if not (reason := reason_for(previous.position, current.position, keyword.alert_places)):
        return []
    data = {
        "keyword_id": keyword.id,
        "keyword": keyword.keyword,
        "domain": keyword.domain,
        "tags": keyword.tags,
        **{name: flat_fields(keyword)[name] for name in PLACE_AND_PROJECT},
        "reason": reason,
        "previous": history_row(previous, keyword, *series),
        "current": history_row(current, keyword, *series),
    }
    return [Alert("keyword.rank_changed", check.id, data)]


def link_alerts(
    anchor: Anchor, before: LinkStanding, after: LinkStanding, check: AnchorsChecked
) -> list[Alert]:
    if not before.answered or after.answered != check.moment:
        return []
    had = {each.match.name: each.match for each in before.links}
    has = {each.match.name: each.match for each in after.links}
    found = [("anchor.found", match) for name, match in has.items() if name not in had]
    lost = [("anchor.lost", match) for name, match in had.items() if name not in has]
    about = {"anchor_id": anchor.id, "domain": anchor.domain, "tags": anchor.tags}
    about_check = {**about, "project_id": anchor.project_id, "checked_at": check.checked_at}
    return [
        Alert(kind, f"{check.id}/{number}", {**about_check, "match": match})
        for number, (kind, match) in enumerate(found if check.truncated else found + lost)
    ]
