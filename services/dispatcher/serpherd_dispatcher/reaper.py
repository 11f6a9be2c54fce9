"""Ends the leases that no message will end: expired, orphaned, or answered unheard."""

import time
from collections.abc import Callable
from functools import partial

from serpherd import clock
from serpherd.rules import lifecycle
from serpherd.rules.events import LeaseExpired
from serpherd.rules.lifecycle import Rule
from serpherd.settings import Settings
from serpherd.stores.backbone import Backbone
from serpherd_dispatcher.ledger import Ledger

AT_ONCE = 500


def review_seconds(settings: Settings) -> float:
    """How often each lease in the ledger is compared with the log."""
    return max(1, min(15, settings.sweep_seconds, settings.lease_seconds))


class Reaper:
    def __init__(
        self, stores: Backbone, ledger: Ledger, end: Callable[[str, int | None], None]
    ) -> None:
        self._log = stores.log
        self._ledger = ledger
        self._end = end
        lease_seconds = stores.settings.lease_seconds
        self._grace = max(1, min(lease_seconds / 10, 10))
        self._expire = partial(
            lifecycle.expire, grace=self._grace, delay=stores.settings.retry_seconds
        )
        # Workers could not post during an outage. Give them this long to post again.
        self._amnesty = min(lease_seconds, 30)
        self._troubled_at = time.monotonic()

    async def step(self) -> bool:
        try:
            return await self._reap()
        except Exception:
            self._troubled_at = time.monotonic()
            raise

    async def _reap(self) -> bool:
        now = clock.now()
        leases = await self._ledger.due_for_review(now, AT_ONCE)
        overdue = await self._log.pools.due("running", clock.after(now, -self._grace), AT_ONCE)
        commands: list[tuple[str, Rule]] = [
            (lease.task_id, partial(lifecycle.abandon, lease_id=lease.id, seq=lease.task_seq))
            for lease in leases
        ]
        if calm := time.monotonic() - self._troubled_at >= self._amnesty:
            suspects = {*overdue, *(lease.task_id for lease in leases)}
            commands += [(task_id, self._expire) for task_id in suspects]
        changes = await self._log.commit(commands)

        for lease in leases:
            change = changes.get(lease.task_id)
            if not (change and change.task.holds(lease.id)):
                self._end(lease.id, None)
        for change in changes.values():
            for event in change.events:
                if isinstance(event, LeaseExpired):
                    self._end(event.lease_id, event.server_id)
        if leases:
            await self._ledger.reviewed([lease.id for lease in leases], now)
        return len(leases) >= AT_ONCE or (calm and len(overdue) >= AT_ONCE)
