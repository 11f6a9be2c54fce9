"""Turns finished runs into history: the check, the standing and the alerts, in one transaction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from serpherd_core.domain.tasks.lifecycle import new_tasks
from serpherd_core.domain.tasks.task import Task
from serpherd_core.domain.tracking import standings
from serpherd_core.domain.tracking.alerts import alerts_for
from serpherd_core.domain.tracking.checks import Check, RankChecked, check_of
from serpherd_core.domain.tracking.series import RankStanding, confirm
from serpherd_core.domain.tracking.standings import Standing
from serpherd_core.domain.tracking.trackers import Keyword, Tracker
from serpherd_core.runtime import clock
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.checks import CheckStore
from serpherd_core.stores.event_log import EventLog
from serpherd_core.stores.notices import Notice, NoticeStore
from serpherd_core.stores.standings import StandingStore
from serpherd_core.stores.trackers import TrackerStore
from serpherd_core.stores.transactions import Session

PAGE = 100


@dataclass
class CheckRecorder:
    _settings: Settings
    _events: EventLog
    _trackers: TrackerStore
    _checks: CheckStore
    _standings: StandingStore
    _notices: NoticeStore

    async def record(self, tasks: Iterable[Task]) -> None:
        """A check has its task's id, so recording it again changes nothing."""
        runs = [(check, task) for task in tasks if (check := check_of(task))]
        runs.sort(key=lambda run: run[0].moment)
        for start in range(0, len(runs), PAGE):
            record = partial(self._record, runs[start : start + PAGE])
            self._events.publish_new(await self._events.transactions.run_past_stalled(record))

    async def _record(self, runs: Sequence[tuple[Check, Task]], session: Session) -> list[Task]:
        """Gives the new tasks that repeat doubtful checks."""
        locked = await self._trackers.lock((check.tracker for check, _ in runs), session)
        trackers, now = {tracker.id: tracker for tracker in locked}, clock.now()
        known = await self._checks.existing((check.id for check, _ in runs), session)
        if not (new := [(c, t) for c, t in runs if c.tracker in trackers and c.id not in known]):
            return []
        current = await self._standings.load(locked, session)
        checks, notices, rechecks = [], [], []
        for check, task in new:
            tracker, before = trackers[check.tracker], current[check.tracker]
            check, again = _confirm(tracker, before, check, task)
            if again:
                query, options = task.request.query, replace(task.request.options, rechecks=task.id)
                rechecks += new_tasks(
                    tracker.owner, [query], options, now, self._settings.queue_seconds
                )
            checks.append(check)
            after = current[tracker.id] = standings.evolve(before, check, tracker)
            if url := tracker.webhook_url:
                for kind, cause, data in alerts_for(tracker, before, after, check):
                    notices.append(Notice.new(cause, tracker.owner, url, kind, data, now))
        await self._checks.add(checks, session)
        await self._standings.save(current, session)
        await self._notices.add(notices, session)
        await self._events.insert(rechecks, session)
        return rechecks


def _confirm(tracker: Tracker, standing: Standing, check: Check, task: Task) -> tuple[Check, bool]:
    match tracker, standing, check:
        case Keyword() as keyword, RankStanding() as ranks, RankChecked() as ranked:
            return confirm(ranks, ranked, keyword, is_recheck=bool(task.request.options.rechecks))
    return check, False
