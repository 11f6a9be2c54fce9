"""A tracker's standing: the summary of its checks that lists and alerts are made from."""

from serpherd_core.domain.tracking import links, series
from serpherd_core.domain.tracking.checks import AnchorsChecked, Check, RankChecked
from serpherd_core.domain.tracking.links import LinkStanding
from serpherd_core.domain.tracking.series import RankStanding
from serpherd_core.domain.tracking.trackers import Keyword, Tracker

Standing = RankStanding | LinkStanding


def blank(tracker: Tracker) -> Standing:
    return (RankStanding if isinstance(tracker, Keyword) else LinkStanding)(tracker.subject)


def evolve(standing: Standing, check: Check, tracker: Tracker) -> Standing:
    match standing, check, tracker:
        case RankStanding() as ranking, RankChecked() as ranked, Keyword() as keyword:
            return series.evolve(ranking, ranked, keyword)
        case LinkStanding() as known, AnchorsChecked() as crawled, _:
            return links.evolve(known, crawled)
    raise TypeError(f"check {check.id} is not of the same kind as its tracker")
