"""Sends webhooks. Each receiver has a line and senders of its own, so none holds up another."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Self

import structlog
from prometheus_client import Counter

from serpherd import clock, outbound
from serpherd.batching import Batcher
from serpherd.loops import Jobs, Loop
from serpherd.outages import patiently
from serpherd.rules import lifecycle
from serpherd.rules.events import WebhookDelivered, WebhookFailed
from serpherd.rules.task import Task
from serpherd.signing import signed_headers
from serpherd.stores.backbone import Backbone
from serpherd.stores.deliveries import START_SECONDS, receiver_of
from serpherd.stores.notices import Notice
from serpherd_callbacks.parcels import Line, Parcel
from serpherd_callbacks.schedule import judge
from serpherd_callbacks.signers import Signers

log = structlog.get_logger()
TRIES = Counter("serpherd_webhook_tries", "Tries at delivering a webhook.", ["outcome"])

SENDERS_EACH = 32
CLAIM_SIZE = 250
# With this much in memory a line takes no more than it can send at once.
MEMORY_BYTES = 32 << 20

Outcome = WebhookDelivered | WebhookFailed


class Courier(Jobs):
    def __init__(self, stores: Backbone) -> None:
        super().__init__()
        self._stores = stores
        self._deliveries = stores.log.deliveries
        self._signers = Signers(stores)
        self._lines: dict[str, Line] = {}
        self._tried = Batcher(self._record, rest_seconds=0.1)
        self._handed_back = Batcher(self._release, limit=1000)
        self._closing = False
        self.collector = Loop(self.collect, 1)

    async def __aenter__(self) -> Self:
        self._http = outbound.session(self._stores.settings.allow_networks)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing = True
        for line in self._lines.values():
            while line.parcels:
                self.watch(self._handed_back.submit(line.pop()))
        await super().__aexit__()
        await self._http.close()

    def expect(self, tasks: Iterable[Task]) -> None:
        """These tasks are about to end, so their owners' secrets can be read meanwhile."""
        for owner in {t.request.owner for t in tasks if t.request.options.webhook_url}:
            self._signers.read_ahead(owner)

    def carry(self, tasks: Iterable[Task]) -> None:
        """Send the webhooks of tasks that have just ended. Their deliveries were born claimed."""
        fresh = [t for t in tasks if t.deliver_at and t.delivery_turn == 0]
        self._line_up([Parcel.of(t, t.deliver_at) for t in fresh if t.deliver_at], collected=False)

    async def collect(self) -> bool:
        """Claim what is due in the store: retries, overflow, and what a dead replica left."""
        now = clock.now()
        soon = await self._deliveries.receivers_due(clock.after(now, 1))
        if later := [due for due in soon.values() if due > now]:
            self.collector.wake_at(min(later))
        receivers = [receiver for receiver, due in soon.items() if due <= now]
        for receiver in self._lines.keys() - set(receivers):
            self._lines[receiver].behind = False
        more = False
        for receiver in receivers:
            line = self._lines.get(receiver)
            if line and len(line.parcels) >= CLAIM_SIZE:
                line.behind = True
            elif not (line and self._is_full(line, self._is_crowded())):
                now = clock.now()
                claimed = await self._deliveries.claim(receiver, now, CLAIM_SIZE)
                self._line_up(await self._parcels(claimed, now), collected=True)
                more |= len(claimed) == CLAIM_SIZE
        return more

    async def _parcels(self, claimed: Sequence[str], now: datetime) -> list[Parcel]:
        tasks = await self._stores.log.load(claimed)
        sources: list[Task | Notice] = list(tasks.values())
        if others := [each for each in claimed if each not in tasks]:
            sources += [n for n in await self._stores.notices.load(others) if n.deliver_at]
            await self._deliveries.forget(list(set(others) - {source.id for source in sources}))
        due = [source for source in sources if source.deliver_at and source.deliver_at <= now]
        # The rest are documents that a crash left out of date.
        await self._deliveries.write(
            t for t in tasks.values() if not t.deliver_at or t.deliver_at > now
        )
        return [Parcel.of(source, now) for source in due]

    def _is_crowded(self) -> bool:
        return sum(line.size for line in self._lines.values()) > MEMORY_BYTES

    def _is_full(self, line: Line, crowded: bool) -> bool:
        return line.fullness >= 1 or (crowded and line.senders == SENDERS_EACH)

    def _line_up(self, parcels: Sequence[Parcel], *, collected: bool) -> None:
        crowded = bool(parcels) and self._is_crowded()
        for parcel in parcels:
            receiver = receiver_of(parcel.owner, parcel.url)
            line = self._lines.get(receiver) or self._lines.setdefault(receiver, Line())
            if self._closing or self._is_full(line, crowded) or (line.behind and not collected):
                line.behind = True
                self.watch(self._handed_back.submit(parcel))
                continue
            line.push(parcel)
            if line.senders < SENDERS_EACH:
                line.senders += 1
                self.start(self._work(receiver, line))

    async def _work(self, receiver: str, line: Line) -> None:
        try:
            while line.parcels:
                parcel = line.pop()
                if line.behind and len(line.parcels) == CLAIM_SIZE // 2:
                    self.collector.wake()
                secrets = await self._signers.secrets(parcel.owner, parcel.source.created_at)
                if clock.now() > clock.after(parcel.claimed_at, START_SECONDS):
                    self.watch(self._handed_back.submit(parcel))  # its claim might lapse mid-try
                else:
                    self.watch(self._tried.submit((parcel, await self._try(parcel, secrets))))
        finally:
            line.senders -= 1
            if not line.senders:
                del self._lines[receiver]
                if line.behind:
                    self.collector.wake()

    async def _try(self, parcel: Parcel, secrets: list[str]) -> Outcome:
        if not secrets:
            return WebhookFailed(None, "its owner has been deleted", None)
        settings = self._stores.settings
        headers = signed_headers(f"msg_{parcel.source.id}", parcel.body, secrets)
        seconds = settings.webhook_timeout_seconds
        reply: outbound.Reply | str
        try:
            reply = await outbound.request(self._http, parcel.url, seconds, parcel.body, headers)
        except outbound.NoReplyError as error:
            reply = str(error)
        return judge(reply, parcel.earlier_tries, settings.webhook_retry_seconds, clock.now())

    async def _record(self, tried: list[tuple[Parcel, Outcome]]) -> list[None]:
        commands, known = [], {}
        for (source, *_), outcome in tried:
            if isinstance(source, Notice):
                await patiently(partial(self._stores.notices.record_try, source, outcome))
            else:
                rule = partial(lifecycle.record_try, outcome=outcome, turn=source.delivery_turn)
                commands.append((source.id, rule))
                known[source.id] = source
        await patiently(partial(self._stores.log.commit, commands, known))
        for parcel, outcome in tried:
            if isinstance(outcome, WebhookDelivered):
                TRIES.labels("delivered").inc()
            elif outcome.retry_at:
                TRIES.labels("failed").inc()
                self.collector.wake_at(outcome.retry_at)
            else:
                TRIES.labels("given_up").inc()
                log.warning("webhook given up", task_id=parcel.source.id, reason=outcome.reason)
        return [None] * len(tried)

    async def _release(self, parcels: list[Parcel]) -> list[None]:
        claimed_at = max(parcel.claimed_at for parcel in parcels)
        await patiently(
            partial(self._deliveries.release, [p.source.id for p in parcels], claimed_at)
        )
        self.collector.wake_in(0.05)
        return [None] * len(parcels)
