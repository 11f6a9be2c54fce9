"""A task's state, and how each event changes it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, assert_never, cast

from msgspec import Struct
from msgspec.structs import replace

from serpherd.models.channels import DeliveryState
from serpherd_core.domain.tasks import events as e
from serpherd_core.domain.tasks.answers import Answer, Status
from serpherd_core.domain.tasks.kinds import Kind, kind_of
from serpherd_core.domain.tasks.lanes import Lane

State = Literal["queued", "running", "completed", "failed", "cancelled"]
Phase = Literal["new", "ready", "sharing", "running", "completed", "failed", "cancelled"]
QUEUED = ("new", "ready", "sharing")
FINAL = ("completed", "failed", "cancelled")
SILENCE = "no answer in time"


class Lease(Struct, frozen=True):
    id: str
    server_id: int
    deadline: datetime
    reserved_proxy: int | None = None
    proxy_id: int | None = None
    proxies_rest_until: datetime | None = None


class Task(Struct, frozen=True):
    id: str
    request: e.TaskCreated
    created_at: datetime
    seq: int = 1
    phase: Phase = "new"

    # While it waits
    not_before: datetime | None = None
    avoid_server: int | None = None
    refused_by: tuple[int, ...] = ()
    leader: str | None = None
    deferrals: int = 0  # since its last dispatch

    # Its own scrape. A lease can outlive the task: the worker still holds the slot.
    lease: Lease | None = None
    deadlines: tuple[tuple[str, datetime], ...] = ()  # of each lease so far
    began_at: datetime | None = None
    offered_at: datetime | None = None  # its first dispatch since a worker last took it
    searched: int = 0
    captchas: int = 0
    refusals: tuple[e.Refusal, ...] = ()
    rejections: int = 0
    proxy_failures: int = 0
    last_status: int | None = None
    last_error: str | None = None
    last_proxy: int | None = None
    unsupported: str | None = None

    # Its outcome
    finished_at: datetime | None = None
    answer: Answer | None = None
    cached: bool = False
    failure: e.TaskFailed | None = None
    settled: bool = False
    retried_by: str | None = None

    # Its webhook
    deliver_at: datetime | None = None
    tries: int = 0
    delivery_turn: int = 0  # counts tries and redeliveries, and is never reset
    redelivery_turn: int = 0  # the turn that the latest redelivery began
    is_delivered: bool = False  # by its last try

    @property
    def state(self) -> State:
        return "queued" if self.phase in QUEUED else cast(State, self.phase)

    @property
    def is_queued(self) -> bool:
        return self.phase in QUEUED

    @property
    def is_finished(self) -> bool:
        return self.phase in FINAL

    @property
    def owes_settling(self) -> bool:
        """It has finished, but its batch or its tracker has not counted it yet."""
        options = self.request.options
        watched = bool(options.tracker or options.batch_webhook_url)
        return watched and self.is_finished and not self.settled

    @property
    def delivery(self) -> DeliveryState | None:
        """None unless a webhook is or was due."""
        if self.deliver_at:
            return "retrying" if self.delivery_turn else "pending"
        return "delivered" if self.is_delivered else "failed" if self.delivery_turn else None

    @property
    def data_size(self) -> int:
        """The bytes that attaching its answer's data would take."""
        return self.answer.data_size if self.answer else 0

    @property
    def kind(self) -> Kind[Any]:
        return kind_of(self.request.query)

    @property
    def engine(self) -> str:
        return self.kind.engine(self.request.query)

    @property
    def site(self) -> str:
        return self.kind.site(self.request.query)

    @property
    def subject(self) -> str:
        return self.kind.subject(self.request.query)

    @property
    def lane(self) -> Lane:
        owner, priority = self.request.owner, self.request.options.priority
        country = self.kind.country(self.request.query)
        return Lane(owner, self.engine, priority, self.avoid_server, self.refused_by, country)

    def holds(self, lease_id: str) -> Lease | None:
        return self.lease if self.lease and self.lease.id == lease_id else None


def fold(entries: Iterable[e.Entry]) -> dict[str, Task]:
    """Tasks from their entries, in order. A stream whose start has been purged is no task."""
    tasks: dict[str, Task] = {}
    for entry in entries:
        if isinstance(first := entry.events[0], e.TaskCreated):
            tasks[entry.task] = Task(entry.task, first, entry.at)
        elif task := tasks.get(entry.task):
            for event in entry.events:
                task = evolve(task, event, entry.at)
            tasks[entry.task] = replace(task, seq=entry.seq)
    return tasks


def evolve(task: Task, event: e.Event, at: datetime) -> Task:
    match event:
        case e.CacheMissed():
            return replace(task, phase="ready", leader=None)
        case e.TaskDispatched():
            return _dispatched(task, event, at)
        case e.ResultReceived():
            return _received(task, event, at)
        case e.CacheHit():
            return replace(_finish(task, "completed", at), answer=event.answer, cached=True)
        case e.WebhookDelivered():
            return replace(_deliver(task, None, task.tries + 1), is_delivered=True)
        case e.WebhookFailed():
            return _deliver(task, event.retry_at, task.tries + 1)
        case e.RedeliveryRequested():
            return _deliver(replace(task, redelivery_turn=task.delivery_turn + 1), at, 0)
        case e.ScrapeJoined():
            return replace(task, phase="sharing", leader=event.leader)
        case e.DispatchRefused():
            return _refused(task, event)
        case e.ProxyIssued():
            lease = replace(cast(Lease, task.lease), proxy_id=event.proxy_id)
            return replace(task, lease=lease, last_proxy=event.proxy_id)
        case e.ProxyDenied():
            lease = replace(cast(Lease, task.lease), proxies_rest_until=event.until)
            return replace(task, lease=lease)
        case e.LeaseExpired():
            return replace(task, lease=None, offered_at=None, last_error=SILENCE)
        case e.RetryScheduled():
            task = replace(task, not_before=event.not_before, avoid_server=event.avoid_server)
            return replace(task, phase="ready", deferrals=task.deferrals + (task.phase == "ready"))
        case e.TaskFailed():
            return replace(_finish(task, "failed", at), failure=event)
        case e.TaskCancelled():
            return replace(task, phase="cancelled", finished_at=at)
        case e.TaskRetried():
            return replace(task, retried_by=event.by)
        case e.TaskSettled():
            return replace(task, settled=True)
        case e.TaskCreated() | e.LeaseAbandoned():
            return task
        case _:
            assert_never(event)


def lacked_proxy(lease: Lease, result: e.ResultReceived) -> bool:
    """Whether the worker gave up for want of a proxy that works. That is not an attempt."""
    denied = lease.proxies_rest_until is not None and lease.proxy_id is None
    has_failed = result.answer is None and result.result_status != Status.CAPTCHA
    return has_failed and (denied or result.proxy_failed)


def cause_of(result: e.ResultReceived) -> str:
    cause = "a captcha" if result.result_status == Status.CAPTCHA else "an error"
    return f"{cause} ({result.reason})" if result.reason else cause


def _dispatched(task: Task, event: e.TaskDispatched, at: datetime) -> Task:
    return replace(
        task,
        phase="running",
        lease=Lease(event.lease_id, event.server_id, event.deadline, event.reserved_proxy),
        deadlines=(*task.deadlines, (event.lease_id, event.deadline)),
        began_at=task.began_at or at,
        offered_at=task.offered_at or at,
        searched=task.searched + 1,
        not_before=None,
        deferrals=0,
    )


def _received(task: Task, event: e.ResultReceived, at: datetime) -> Task:
    lease = task.holds(event.lease_id)
    if lease:
        task = replace(task, lease=None, offered_at=None)
    if task.is_finished:
        return task
    if event.answer:
        return replace(_finish(task, "completed", at), answer=event.answer)
    task = replace(task, last_error=cause_of(event))
    if lease and lacked_proxy(lease, event):
        return replace(task, searched=task.searched - 1, proxy_failures=task.proxy_failures + 1)
    captchas = task.captchas + (event.result_status == Status.CAPTCHA)
    return replace(task, last_status=event.result_status, captchas=captchas)


def _refused(task: Task, event: e.DispatchRefused) -> Task:
    task = replace(task, lease=None)
    if task.is_finished:
        return task
    task = replace(task, last_error=f"a refusal ({event.reason or event.refusal})")
    if event.refusal == "unsupported":
        refused_by = tuple(sorted({*task.refused_by, event.server_id}))
        task = replace(task, refused_by=refused_by, unsupported=event.reason)
    refusals, rejections = (*task.refusals, event.refusal), task.rejections + event.blamed
    return replace(task, searched=task.searched - 1, refusals=refusals, rejections=rejections)


def _finish(task: Task, phase: Phase, at: datetime) -> Task:
    deliver_at = at if task.request.options.webhook_url else None
    return replace(task, phase=phase, finished_at=at, deliver_at=deliver_at)


def _deliver(task: Task, at: datetime | None, tries: int) -> Task:
    turn = task.delivery_turn + 1
    return replace(task, deliver_at=at, tries=tries, delivery_turn=turn, is_delivered=False)
