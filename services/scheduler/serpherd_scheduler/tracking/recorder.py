"""Turns finished runs into history: the check, the standing and the alerts, in one transaction."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from serpherd import clock
from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import Session, among, find
from serpherd.stores.notices import Notice
from serpherd.tracking import standings, store
from serpherd.tracking.checks import AnchorsChecked, Check, RankChecked, check_of
from serpherd.tracking.links import LinkStanding
from serpherd.tracking.ranks import RankStanding, weigh
from serpherd.tracking.standings import Standing
from serpherd.tracking.trackers import Anchor, Keyword, Tracker
from serpherd_scheduler.tracking.alerts import Alert, link_alerts, rank_alerts
from serpherd_scheduler.tracking.strays import insistently

PAGE = 100


async def record_checks(stores: Backbone, tasks: Iterable[Task]) -> None:
    """A check has its task's id, so recording it again changes nothing."""
    runs = [(check, task) for task in tasks if (check := check_of(task))]
    runs.sort(key=lambda run: run[0].moment)
    for start in range(0, len(runs), PAGE):
        record = partial(_record, stores, runs[start : start + PAGE])
        stores.log.created(await insistently(stores.mongo, record))


async def _record(
    stores: Backbone, runs: Sequence[tuple[Check, Task]], session: Session
) -> list[Task]:
    """Gives the new tasks that repeat doubtful checks."""
    mongo, now = stores.mongo, clock.now()
    locked = await store.lock(mongo, [check.tracker for check, _ in runs], session)
    trackers = {tracker.id: tracker for tracker in locked}
    these = {"_id": among(check.id for check, _ in runs)}
    recorded = await find(mongo.checks, these, projection=["_id"], session=session)
    known = {str(document["_id"]) for document in recorded}
    if not (new := [(c, task) for c, task in runs if c.tracker in trackers and c.id not in known]):
        return []
    current = await standings.load(mongo, locked, session)
    checks, notices, rechecks = [], [], []
    for check, task in new:
        tracker, before = trackers[check.tracker], current[check.tracker]
        check, again = _weigh(tracker, before, check, task)
        if again:
            options = replace(task.request.options, rechecks=task.id)
            rechecks += stores.log.draft(tracker.owner, [task.request.query], options, now)
        checks.append(check)
        after = current[tracker.id] = standings.evolve(before, check, tracker)
        if url := tracker.webhook_url:
            for kind, cause, data in _alerts(tracker, before, after, check):
                notices.append(Notice.new(cause, tracker.owner, url, kind, data, now))
    await mongo.checks.insert_many(map(store.encode, checks), session=session)
    await standings.save(mongo, current, session)
    await stores.notices.add(notices, session)
    await stores.log.insert(rechecks, session)
    return rechecks


def _weigh(tracker: Tracker, standing: Standing, check: Check, task: Task) -> tuple[Check, bool]:
    match tracker, standing, check:
        case Keyword() as keyword, RankStanding() as ranks, RankChecked() as ranked:
            return weigh(ranks, ranked, keyword, is_recheck=bool(task.request.options.rechecks))
    return check, False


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
