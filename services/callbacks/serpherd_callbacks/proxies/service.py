"""Issues the least recently used proxy that is not resting, and notes each lease's in the log."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from serpherd_callbacks.proxies.schemas import Proxy
from serpherd_core.domain.tasks import lifecycle
from serpherd_core.domain.tasks.events import ProxyDenied, ProxyIssued
from serpherd_core.domain.times import after
from serpherd_core.runtime import clock
from serpherd_core.runtime.batching import Batcher
from serpherd_core.runtime.outages import OutageError
from serpherd_core.runtime.vault import Vault
from serpherd_core.stores.event_log import EventLog
from serpherd_core.stores.proxies import ProxyStore
from serpherd_core.stores.records import Row
from serpherd_core.web.problems import ProblemError, retry_later

OUTAGE_SECONDS = 5

ProxyAnswer = Proxy | ProblemError | None  # None if no proxies are configured
Choice = Row | datetime | None  # a proxy; or when the first will have rested; or there are none


class ProxyRequest(NamedTuple):
    site: str
    held: int | None  # the proxy that this lease has been given already
    avoid: int | None  # that of the task's last attempt


class ProxyIssuer:
    def __init__(self, events: EventLog, proxies: ProxyStore, vault: Vault) -> None:
        self._events, self._proxies, self._vault = events, proxies, vault
        self._batcher = Batcher(self._issue)

    async def issue(self, task_id: str, lease_id: str) -> ProxyAnswer:
        self._events.transactions.require_primary()
        return await self._batcher.submit((task_id, lease_id))

    async def _issue(self, asked: Sequence[tuple[str, str]]) -> list[ProxyAnswer]:
        tasks, now = await self._events.load(task_id for task_id, _ in asked), clock.now()
        requests = {
            (task_id, lease_id): ProxyRequest(task.site, lease.proxy_id, task.last_proxy)
            for task_id, lease_id in asked
            if (task := tasks.get(task_id)) and (lease := task.holds(lease_id))
            if now <= lease.deadline
        }
        try:
            choices, why = await self._choose(list(requests.values())), "Every proxy is resting."
        except OutageError as error:
            choices, why = [after(now, OUTAGE_SECONDS) for _ in requests], f"{error}."

        answers: dict[str, ProxyAnswer] = {}
        notes: list[tuple[str, ProxyIssued | ProxyDenied]] = []
        for ((task_id, lease_id), request), choice in zip(requests.items(), choices, strict=True):
            if isinstance(choice, datetime):
                answers[lease_id] = retry_later(503, why, (choice - now).total_seconds())
                notes.append((task_id, ProxyDenied(lease_id, choice)))
            else:
                answers[lease_id] = self._decrypted(choice) if choice else None
                if choice and choice.id != request.held:
                    notes.append((task_id, ProxyIssued(lease_id, choice.id)))
        commands = ((each, partial(lifecycle.note_proxy, event=event)) for each, event in notes)
        await self._events.commit(commands, known=tasks)
        ended = ProblemError(403, "token: its lease has ended.")
        return [answers.get(lease_id, ended) for _, lease_id in asked]

    async def _choose(self, requests: Sequence[ProxyRequest]) -> list[Choice]:
        """Replicas that choose at the same instant may choose alike, which does no harm."""
        store, held_ids = self._proxies, {each.held for each in requests if each.held}
        if not held_ids and not (requests and await store.is_any_active()):
            return [None] * len(requests)
        held = {row.id: row for row in await store.with_ids(held_ids)} if held_ids else {}
        wanted = Counter(each.site for each in requests if each.held not in held)
        # Enough that each request can pass over those that the others have just taken.
        rested = {site: await store.rested(site, wanted.total() + 1) for site in wanted}
        back_at = {site: await store.first_rest_end(site) for site in wanted if not rested[site]}

        choices: list[Choice] = []
        turns: dict[int, int] = {}
        for site, held_id, avoid in requests:
            if held_id in held or site in back_at:
                choices.append(held.get(held_id) or back_at[site])
            else:
                row = min(rested[site], key=lambda r: (r.id == avoid, turns.get(r.id, 0)))
                turns[row.id] = time.time_ns() // 1000 + len(choices)
                choices.append(row)
        if turns:
            await store.mark_issued(turns)
        return choices

    def _decrypted(self, row: Row) -> Proxy:
        password = row.password and self._vault.decrypt(row.password)
        login = {"username": row.username or None, "password": password}
        return Proxy(scheme=row.scheme, host=row.host, port=row.port, **login)
