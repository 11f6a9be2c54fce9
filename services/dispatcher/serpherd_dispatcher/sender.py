"""Calling a worker with a task, and what follows from its answer."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial
from typing import Self, cast

import msgspec
import structlog
from prometheus_client import Counter

from serpherd import clock, outbound, worker_urls
from serpherd.batching import Batcher
from serpherd.loops import Jobs
from serpherd.outages import patiently
from serpherd.rules import lifecycle
from serpherd.rules.events import DispatchRefused, Refusal
from serpherd.rules.fleet import Server
from serpherd.rules.queries import KeywordQuery, fields_of
from serpherd.rules.task import Lease, Task
from serpherd.signing import signed_headers
from serpherd.stores.backbone import Backbone
from serpherd.text import redacted
from serpherd_dispatcher.health import Health
from serpherd_dispatcher.ledger import Ledger

log = structlog.get_logger()
DISPATCHES = Counter("serpherd_dispatches", "Calls to workers, by their outcome.", ["outcome"])

ANSWER_SECONDS = 10


class Sender(Jobs):
    on_lease_end: Callable[[str, int], None]
    on_server_down: Callable[[], None]

    def __init__(self, stores: Backbone, ledger: Ledger) -> None:
        super().__init__()
        self._stores = stores
        self._ledger = ledger
        self._refusals = Batcher(self._record_refusals)
        self._secret = lru_cache(maxsize=4096)(stores.vault.open)
        self.health: dict[int, Health] = defaultdict(Health)

    async def __aenter__(self) -> Self:
        self.http = outbound.session()
        return self

    async def __aexit__(self, *_: object) -> None:
        await super().__aexit__()
        await self.http.close()

    def resting(self) -> set[int]:
        now = clock.now()
        return {server_id for server_id, each in self.health.items() if each.rest_until > now}

    def send(self, task: Task, server: Server) -> None:
        self.start(self._send(task, cast(Lease, task.lease), server))

    def _body(self, task: Task, lease: Lease) -> bytes:
        settings, token = self._stores.settings, self._stores.vault.token
        result_url = worker_urls.result_url(settings, task)
        proxy_url = worker_urls.proxy_url(settings, task)
        return msgspec.json.encode(
            {
                "task_id": task.id,
                **fields_of(task.request.query),
                "webhook_url": f"{result_url}&token={token('result', task.id, lease.id)}",
                "proxy_url": f"{proxy_url}?token={token('proxy', task.id, lease.id)}",
                "searched": task.searched,
                "status": 1,
                "lease_id": lease.id,
                "deadline": lease.deadline,
            }
        )

    async def _send(self, task: Task, lease: Lease, server: Server) -> None:
        health = self.health[server.id]
        refuse = partial(self._refuse, task, lease)
        seconds = min(ANSWER_SECONDS, (lease.deadline - clock.now()).total_seconds())
        if seconds <= 0:
            return await refuse("busy", "the lease ran out before the task could be sent")
        path = "/search" if isinstance(task.request.query, KeywordQuery) else "/anchor-text/search"
        body = self._body(task, lease)
        headers = signed_headers(lease.id, body, [self._secret(server.secret)])
        try:
            reply = await outbound.request(self.http, server.url + path, seconds, body, headers)
        except outbound.NoReplyError as error:
            if error.sent:  # the worker may have the task, so its lease runs on
                DISPATCHES.labels("unanswered").inc()
                health.erred(task.id, clock.now())
            if health.is_failing or not error.sent:
                self._take_out(server, str(error))
            return None if error.sent else await refuse("unreachable", str(error))

        if 200 <= reply.status < 300:
            DISPATCHES.labels("accepted").inc()
            return health.accepted(clock.now())
        if reply.status in (429, 503):
            health.rest(clock.now(), first=0.1, longest=2)
            return await refuse("busy", f"the worker had no free slot ({reply.status})")
        if reply.status == 422:
            return await refuse("unsupported", reason_in(reply.body))
        reason = f"the worker answered {reply.status}"
        blamed = health.erred(task.id, cast(datetime, task.offered_at))
        if health.is_failing:
            self._take_out(server, reason)
        return await refuse("error", reason, blamed)

    def _take_out(self, server: Server, reason: str) -> None:
        """Until the prober finds it alive. The rest bridges the time until the ledger says so."""
        health, now = self.health[server.id], clock.now()
        if health.rest_until <= now:
            health.rest(now, first=1, longest=30 if health.is_failing else 1)
            log.warning("server taken out of rotation", server_id=server.id, reason=reason)
            self.start(self._mark_down(server, reason))

    async def _mark_down(self, server: Server, reason: str) -> None:
        await patiently(partial(self._ledger.mark_down, server.id, reason))
        self.on_server_down()

    async def _refuse(
        self, task: Task, lease: Lease, refusal: Refusal, reason: str, blamed: bool = False
    ) -> None:
        DISPATCHES.labels(refusal).inc()
        refused = DispatchRefused(lease.id, lease.server_id, refusal, reason, blamed)
        await self._refusals.submit((task.id, refused))
        self.on_lease_end(lease.id, lease.server_id)

    async def _record_refusals(self, refusals: list[tuple[str, DispatchRefused]]) -> list[None]:
        refuse = partial(lifecycle.refuse, delay=self._stores.settings.retry_seconds)
        commands = [(task_id, partial(refuse, refused=refused)) for task_id, refused in refusals]
        await patiently(partial(self._stores.log.commit, commands))
        return [None] * len(refusals)


def reason_in(body: bytes) -> str:
    """The `detail` of a worker's 422, or else the start of whatever it said."""
    try:
        detail = msgspec.json.decode(body)["detail"]
    except (ValueError, TypeError, KeyError, RecursionError):
        detail = body.decode(errors="replace")
    # A framework's own 422 has a list there, which echoes the whole request.
    return (isinstance(detail, str) and redacted(detail)) or "The worker cannot do this task."
