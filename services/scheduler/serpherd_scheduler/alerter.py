"""Turns alerts into webhooks, and gathers them into a digest for each channel."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from serpherd_core.domain.channels import digests
from serpherd_core.domain.channels.digests import Change, Digest
from serpherd_core.domain.times import after
from serpherd_core.domain.tracking.alerts import Alert
from serpherd_core.domain.tracking.trackers import Tracker
from serpherd_core.runtime import clock
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.channels import ChannelStore
from serpherd_core.stores.notices import Notice, NoticeStore
from serpherd_core.stores.pools import PoolStore
from serpherd_core.stores.projects import ProjectStore
from serpherd_core.stores.transactions import Session, Transactions

QUIET_SECONDS = 5  # without a new alert, since a client may start a run's checks one by one


@dataclass
class Alerter:
    _settings: Settings
    _transactions: Transactions
    _notices: NoticeStore
    _channels: ChannelStore
    _projects: ProjectStore
    _pools: PoolStore

    async def add(self, alerts: Sequence[tuple[Tracker, Alert]], session: Session) -> None:
        """In the transaction that records their checks."""
        now = clock.now()
        webhooks = [
            Notice.new(alert.cause, tracker.owner, tracker.webhook_url, alert.type, alert.data, now)
            for tracker, alert in alerts
            if tracker.webhook_url
        ]
        await self._notices.add(webhooks, session)
        if changes := await self._by_channel(alerts):
            begun = await self._channels.digests([each for each, _ in changes], session)
            stored = {digest.id: digest for digest in begun}
            grown = [
                digests.with_changes(stored.get(key[0]) or Digest(*key, now, now), some, now)
                for key, some in changes.items()
            ]
            await self._channels.save_digests(grown, session)

    async def _by_channel(
        self, alerts: Sequence[tuple[Tracker, Alert]]
    ) -> dict[tuple[str, int], list[Change]]:
        """By the channel's id and the trackers' owner, of whom a channel has only one."""
        owners = {tracker.owner for tracker, _ in alerts}
        project_ids = {tracker.project_id for tracker, _ in alerts if tracker.project_id}
        channels = await self._channels.listening(owners, project_ids) if alerts else []
        named = project_ids & {channel.project_id for channel in channels}
        projects = {each: await self._projects.get(each) for each in named}
        changes = defaultdict(list)
        for tracker, alert in alerts if channels else ():
            change, project = digests.change_of(alert), projects.get(tracker.project_id or "")
            for channel in (each for each in channels if each.hears_of(tracker, project)):
                changes[channel.id, tracker.owner].append(change)
        return changes

    async def send_digests(self) -> None:
        """Each once its run is over, or has gone on for SERPHERD_DIGEST_SECONDS."""
        now = clock.now()
        oldest = after(now, -self._settings.digest_seconds)
        for digest in await self._channels.waiting_digests(after(now, -QUIET_SECONDS), oldest):
            if digest.first_at <= oldest or not await self._pools.has_runs(digest.runs_of, oldest):
                await self._transactions.run_past_stalled(partial(self._send, digest.id))

    async def _send(self, channel_id: str, session: Session) -> None:
        digest = await self._channels.take_digest(channel_id, session)
        if not (digest and (channel := await self._channels.get(channel_id))):
            return
        project = await self._projects.get(channel.project_id) if channel.project_id else None
        message = digests.message_of(digest, project.name if project else None, channel.project_id)
        notice = Notice.to(channel, digest.first_at.isoformat(), "digest", message, clock.now())
        await self._notices.add([notice], session)
