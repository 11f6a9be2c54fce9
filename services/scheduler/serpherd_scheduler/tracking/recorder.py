"""Turns finished runs into history: the check, the standing and the alerts, in one transaction."""

from collections.abc import Iterable, Sequence
from functools import partial

from serpherd import clock
from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import Session, among, find
from serpherd.stores.notices import Notice
from serpherd.tracking import standings, store
from serpherd.tracking.checks import AnchorsChecked, Check, RankChecked, check_of
from serpherd.tracking.links import LinkStanding
from serpherd.tracking.ranks import RankStanding
from serpherd.tracking.standings import Standing
from serpherd.tracking.trackers import Anchor, Keyword, Tracker
from serpherd_scheduler.tracking.alerts import Alert, link_alerts, rank_alerts
from serpherd_scheduler.tracking.strays import insistently

PAGE = 100


async def record_checks(stores: Backbone, tasks: Iterable[Task]) -> None:
    """A check has its task's id, so recording it again changes nothing."""
    checks = sorted(filter(None, map(check_of, tasks)), key=lambda check: check.moment)
    for start in range(0, len(checks), PAGE):
        await insistently(stores.mongo, partial(_record, stores, checks[start : start + PAGE]))


async def _record(stores: Backbone, checks: Sequence[Check], session: Session) -> None:
    mongo, now = stores.mongo, clock.now()
    trackers = {t.id: t for t in await store.lock(mongo, [c.tracker for c in checks], session)}
    these = {"_id": among(check.id for check in checks)}
    recorded = await find(mongo.checks, these, projection=["_id"], session=session)
    known = {str(document["_id"]) for document in recorded}
    if not (new := [c for c in checks if c.tracker in trackers and c.id not in known]):
        return
    current = await standings.load(mongo, list(trackers.values()), session)
    notices = []
    for check in new:
        tracker, before = trackers[check.tracker], current[check.tracker]
        after = current[tracker.id] = standings.evolve(before, check, tracker)
        if url := tracker.webhook_url:
            for kind, cause, data in _alerts(tracker, before, after, check):
                notices.append(Notice.new(cause, tracker.owner, url, kind, data, now))
    await mongo.checks.insert_many(map(store.encode, new), session=session)
    await standings.save(mongo, current, session)
    await stores.notices.add(notices, session)


def _alerts(tracker: Tracker, before: Standing, after: Standing, check: Check) -> list[Alert]:
    match tracker, before, after, check:
        case Keyword() as keyword, _, RankStanding() as ranks, RankChecked() as ranked:
            return rank_alerts(keyword, ranks, ranked)
        case (
            Anchor() as anchor,
            LinkStanding() as had,
            LinkStanding() as has,
            AnchorsChecked() as c,
        ):
            return link_alerts(anchor, had, has, c)
    return []
