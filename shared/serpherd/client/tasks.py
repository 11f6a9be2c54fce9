"""Searches, tasks and batches."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Literal, Unpack

from serpherd.client.errors import SerpherdError
from serpherd.client.fields import AnchorOptions, SearchOptions
from serpherd.client.following import Following
from serpherd.client.methods import iteration, operation
from serpherd.client.plans import Plan, Send, Stream, path
from serpherd.client.splitting import bodies, encode, listed
from serpherd.models import Batch, Overview, Submission, Task, TaskEvent
from serpherd.models.tasks import State


@dataclass(frozen=True)
class Submitted:
    """The tasks as they were accepted. A long list of keywords makes several batches."""

    batch_ids: list[str]
    tasks: list[Task]


class Tasks(Following):
    @operation
    def search(
        self,
        keywords: Iterable[str],
        *,
        idempotency_key: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> Plan[Submitted]:
        """Make one task for each keyword × engine × device, in as many requests as that takes."""
        return self._submit("/search/", bodies(keywords, options), idempotency_key)

    @operation
    def find_anchors(
        self,
        domain: str,
        keys: Iterable[str],
        *,
        idempotency_key: str | None = None,
        **options: Unpack[AnchorOptions],
    ) -> Plan[Submitted]:
        """Make one task that finds the links on a site whose text holds a key."""
        body = encode({"domain": domain, "anchor_key": listed(keys), **options})
        return self._submit("/anchor-text/search", [body], idempotency_key)

    @iteration
    def results(self, of: Submitted | str, *, timeout: float | None = None) -> Stream[Task]:
        """Each task of a submission or a batch id, once, as it completes, fails or is cancelled."""
        return self._follow([of] if isinstance(of, str) else of.batch_ids, timeout)

    @iteration
    def tasks(
        self,
        *,
        state: State | None = None,
        kind: Literal["keyword", "anchor_text"] | None = None,
        batch_id: str | None = None,
        tag: str | None = None,
        limit: int | None = None,
    ) -> Stream[Task]:
        """Your tasks, newest first."""
        return self._each(Task, "/tasks", limit, state=state, kind=kind, batch_id=batch_id, tag=tag)

    @operation
    def task(self, task_id: str) -> Plan[Task]:
        return self._fetch(Task, Send("GET", path("tasks", task_id)))

    @operation
    def events(self, task_id: str) -> Plan[list[TaskEvent]]:
        """A task's history, oldest first."""
        return self._list(TaskEvent, Send("GET", path("tasks", task_id, "events")))

    @operation
    def cancel_task(self, task_id: str) -> Plan[Task]:
        return self._fetch(Task, Send("POST", path("tasks", task_id, "cancel"), is_harmless=True))

    @operation
    def retry_task(self, task_id: str) -> Plan[Submitted]:
        """Run a failed or cancelled task again, as a new one."""
        return self._submit(path("tasks", task_id, "retry"), [b""], None)

    @operation
    def redeliver(self, task_id: str) -> Plan[Task]:
        """Send a task's webhook again."""
        return self._fetch(Task, Send("POST", path("tasks", task_id, "redeliver")))

    @operation
    def batch(self, batch_id: str) -> Plan[Batch]:
        return self._fetch(Batch, Send("GET", path("batches", batch_id)))

    @operation
    def cancel_batch(self, batch_id: str) -> Plan[Batch]:
        return self._fetch(
            Batch, Send("POST", path("batches", batch_id, "cancel"), is_harmless=True)
        )

    @operation
    def export_batch(
        self, batch_id: str, into: IO[bytes], *, format: Literal["csv", "jsonl"] = "csv"
    ) -> Plan[None]:
        """Stream a batch's results into a binary file."""
        route = path("batches", batch_id, "export")
        return self._do(Send("GET", route, {"format": format}, into=into))

    @operation
    def overview(self, *, minutes: int = 60) -> Plan[Overview]:
        """The backlog and recent counts: your own or, for an admin, everyone's."""
        return self._fetch(Overview, Send("GET", "/overview", {"minutes": minutes}))

    def _submit(self, route: str, parts: Iterable[bytes], key: str | None) -> Plan[Submitted]:
        key = key or secrets.token_hex(16)
        if not (key.isascii() and key.isprintable()) or key != key.strip():
            raise ValueError("An idempotency key must be printable ASCII, with no outer spaces.")
        accepted: list[Submission] = []
        try:
            for number, body in enumerate(parts):
                request = Send(
                    "POST", route, content=body, key=f"{key}/{number}" if number else key
                )
                accepted.append((yield from self._fetch(Submission, request)))
        except SerpherdError as error:
            error.accepted = tuple(accepted)
            raise
        tasks = [task for part in accepted for task in part.tasks]
        return Submitted([part.batch_id for part in accepted], tasks)
