"""Sends a task to a worker, and acts on the worker's reply."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial
from typing import cast

import msgspec
import structlog
from prometheus_client import Counter

from serpherd_core.domain.fleet import Server
from serpherd_core.domain.tasks import lifecycle
from serpherd_core.domain.tasks.events import DispatchRefused, Refusal
from serpherd_core.domain.tasks.queries import fields_of
from serpherd_core.domain.tasks.task import Lease, Task
from serpherd_core.domain.text import redacted
from serpherd_core.net.outbound import Http, NoReplyError
from serpherd_core.net.signing import signed_headers
from serpherd_core.runtime import clock, worker_urls
from serpherd_core.runtime.batching import Batcher
from serpherd_core.runtime.loops import Jobs
from serpherd_core.runtime.outages import retry_during_outage
from serpherd_core.runtime.settings import Settings
from serpherd_core.runtime.vault import Vault
from serpherd_core.stores.event_log import EventLog
from serpherd_core.stores.servers import ServerStore
from serpherd_dispatcher.server_health import ServerHealth

log = structlog.get_logger()
DISPATCHES = Counter("serpherd_dispatches", "Calls to workers, by their outcome.", ["outcome"])

ANSWER_SECONDS = 10


class TaskSender:
    on_lease_end: Callable[[str, int], None]
    on_server_down: Callable[[], None]

    def __init__(self, settings: Settings, events: EventLog, servers: ServerStore, http: Http):
        self._settings, self._events, self._servers, self._http = settings, events, servers, http
        self._vault = Vault(settings.secret_key)
        self._decrypt = lru_cache(maxsize=4096)(self._vault.decrypt)
        self._refusals = Batcher[tuple[str, DispatchRefused], None](self._record_refusals)
        self._health: dict[int, ServerHealth] = defaultdict(ServerHealth)
        self.jobs = Jobs()

    def resting(self) -> set[int]:
        now = clock.now()
        return {server_id for server_id, each in self._health.items() if each.rest_until > now}

    def send(self, task: Task, server: Server) -> None:
        self.jobs.start(self._send(task, cast(Lease, task.lease), server))

    def _body(self, task: Task, lease: Lease) -> bytes:
        settings, token = self._settings, self._vault.token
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
        health = self._health[server.id]
        refuse = partial(self._refuse, task, lease)
        seconds = min(ANSWER_SECONDS, (lease.deadline - clock.now()).total_seconds())
        if seconds <= 0:
            return await refuse("busy", "the lease ran out before the task could be sent")
        url, body = server.url + task.kind.dispatch_path, self._body(task, lease)
        headers = signed_headers(lease.id, body, [self._decrypt(server.secret)])
        try:
            reply = await self._http.request(url, seconds, body, headers)
        except NoReplyError as error:
            if error.sent:  # the worker may have the task, so its lease runs on
                DISPATCHES.labels("unanswered").inc()
                health.note_error(task.id, clock.now())
            if health.is_failing or not error.sent:
                self._take_out_of_rotation(server, str(error))
            return None if error.sent else await refuse("unreachable", str(error))

        if 200 <= reply.status < 300:
            DISPATCHES.labels("accepted").inc()
            return health.note_accepted(clock.now())
        if reply.status in (429, 503):
            health.rest(clock.now(), first=0.1, longest=2)
            return await refuse("busy", f"the worker had no free slot ({reply.status})")
        if reply.status == 422:
            return await refuse("unsupported", reason_in(reply.body))
        reason = f"the worker answered {reply.status}"
        blamed = health.note_error(task.id, cast(datetime, task.offered_at))
        if health.is_failing:
            self._take_out_of_rotation(server, reason)
        return await refuse("error", reason, blamed)

    def _take_out_of_rotation(self, server: Server, reason: str) -> None:
        """Mark it down until a probe finds it alive. It also rests, until that is stored."""
        health, now = self._health[server.id], clock.now()
        if health.rest_until <= now:
            health.rest(now, first=1, longest=30 if health.is_failing else 1)
            log.warning("server taken out of rotation", server_id=server.id, reason=reason)
            self.jobs.start(self._mark_down(server, reason))

    async def _mark_down(self, server: Server, reason: str) -> None:
        await retry_during_outage(partial(self._servers.mark_down, server.id, reason))
        self.on_server_down()

    async def _refuse(
        self, task: Task, lease: Lease, refusal: Refusal, reason: str, blamed: bool = False
    ) -> None:
        DISPATCHES.labels(refusal).inc()
        refused = DispatchRefused(lease.id, lease.server_id, refusal, reason, blamed)
        await self._refusals.submit((task.id, refused))
        self.on_lease_end(lease.id, lease.server_id)

    async def _record_refusals(self, refusals: list[tuple[str, DispatchRefused]]) -> None:
        refuse = partial(lifecycle.refuse, delay=self._settings.retry_seconds)
        commands = [(task_id, partial(refuse, refused=refused)) for task_id, refused in refusals]
        await retry_during_outage(partial(self._events.commit, commands))


def reason_in(body: bytes) -> str:
    """The `detail` of a worker's 422, or else the start of whatever it said."""
    try:
        detail = msgspec.json.decode(body)["detail"]
    except (ValueError, TypeError, KeyError, RecursionError):
        detail = body.decode(errors="replace")
    # A framework's own 422 has a list there, which echoes the whole request.
    return (isinstance(detail, str) and redacted(detail)) or "The worker cannot do this task."
