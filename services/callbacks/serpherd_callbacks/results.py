"""Recording workers' results, a batch at a time."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from prometheus_client import Counter

from serpherd import clock
from serpherd.batching import Batcher
from serpherd.outages import OutageError
from serpherd.rules import lifecycle
from serpherd.rules.events import ResultReceived
from serpherd.rules.queries import KeywordQuery, engine_of, site_of
from serpherd.stores.backbone import Backbone
from serpherd.stores.eventlog import Change
from serpherd_callbacks.courier import Courier
from serpherd_callbacks.payloads import Posted, for_keyword
from serpherd_callbacks.proxies import Outcome, Proxies

RESULTS = Counter("serpherd_results", "Results from workers.", ["engine", "result_status"])


class Result(NamedTuple):
    task_id: str
    lease_id: str
    posted: Posted


class Results:
    def __init__(self, stores: Backbone, proxies: Proxies, courier: Courier) -> None:
        self._stores = stores
        self._proxies = proxies
        self._courier = courier
        self._receive = partial(lifecycle.receive, delay=stores.settings.retry_seconds)
        self._batcher = Batcher(self._record)

    async def record(self, result: Result) -> bool:
        """Returns once the result is durable; False if its task has been purged."""
        self._stores.mongo.require()
        return await self._batcher.submit(result)

    async def _record(self, results: list[Result]) -> list[bool]:
        tasks = await self._stores.log.load(result.task_id for result in results)
        now = clock.now()
        commands, answers, outcomes = [], [], {}
        for task_id, lease_id, posted in results:
            if not (task := tasks.get(task_id)):
                continue
            query = task.request.query
            status, data, _, reason = for_keyword(posted) if type(query) is KeywordQuery else posted
            event = lifecycle.result_for(task, now, lease_id, status, data, reason)
            commands.append((task_id, partial(self._receive, result=event)))
            lease = task.holds(lease_id)
            if event.answer and (lease or not task.is_finished):
                answers.append((task, event.answer))
            if lease and lease.proxy_id:
                outcomes[lease_id] = Outcome(lease.proxy_id, site_of(query), status)

        def carry(changes: Iterable[Change]) -> None:
            changed = (task for task, events in changes if events)
            self._courier.carry(t for t in changed if t.answer and t.answer.scraped_at == now)

        # Both before the log. Whoever learns that the task has ended then finds the cache filled,
        # and whoever gets its slot finds the proxy resting.
        await self._stores.cache.fill(answers)
        with suppress(OutageError):
            await self._proxies.record(list(outcomes.values()))
        self._courier.expect(task for task, _ in answers)
        changes = await self._stores.log.commit(commands, known=tasks, then=carry)

        for task, events in changes.values():
            for each in events:
                if isinstance(each, ResultReceived):
                    RESULTS.labels(engine_of(task.request.query), each.result_status).inc()
        return [result.task_id in changes for result in results]
