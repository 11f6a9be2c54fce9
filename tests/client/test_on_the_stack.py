import asyncio
import json
import time

import httpx
import pytest
from aiohttp import web

from serpherd import (
    AccessError,
    ApiError,
    AsyncClient,
    Client,
    InvalidRequestError,
    NotFoundError,
    RateLimitError,
    UnreachableError,
    WaitTimeoutError,
    splitting,
    verify_webhook,
)
from tests.kit.serving import Loopback
from tests.kit.worker import Gate, success


class Relay(Loopback):
    """Passes requests to the API, then swaps the first answers for those in `faults`."""

    def __init__(self, api):
        self.api, self.faults, self.times, self.tasks_read = api, [], [], 0

    async def handle(self, request):
        self.times.append(time.monotonic())
        headers = {k: v for k, v in request.headers.items() if k.lower() == "idempotency-key"}
        reply = await self.api.http.request(
            request.method, request.raw_path, content=await request.read(), headers=headers
        )
        if self.faults:
            if (fault := self.faults.pop(0)) is not HANG_UP:
                return fault
            request.transport.abort()
        if request.path == "/tasks":
            self.tasks_read += len(json.loads(reply.content)["items"])
        return web.Response(status=reply.status_code, body=reply.content)


HANG_UP = None


def busy(status, seconds):
    return web.Response(status=status, headers={"Retry-After": str(seconds)})


@pytest.fixture
async def relay(user):
    async with Relay(user) as running:
        yield running


@pytest.fixture
async def client(relay):
    async with AsyncClient(relay.url, "any") as opened:
        yield opened


async def test_a_search_whose_answers_are_lost_makes_its_tasks_once(client, relay, user):
    relay.faults = [HANG_UP, busy(503, 1)]
    submitted = await client.search(["tea", "coffee"])
    assert len(relay.times) == 3
    assert relay.times[2] - relay.times[1] >= 1
    stored = await user.items("/tasks")
    assert {task["task_id"] for task in stored} == {task.task_id for task in submitted.tasks}


async def test_what_cannot_be_repeated_safely_is_not(client, relay, user):
    relay.faults = [HANG_UP, busy(503, 0), busy(429, 3600)]
    with pytest.raises(UnreachableError):
        await client.add_api_key()
    with pytest.raises(ApiError, match="503"):
        await client.add_api_key()
    with pytest.raises(RateLimitError) as refused:
        await client.me()
    assert (refused.value.retry_after, len(relay.times)) == (3600, 3)


@pytest.mark.system
async def test_results_come_as_they_end_and_old_ones_are_not_read_again(client, relay, new_worker):
    gates = {"0": Gate(), "150": Gate()}

    async def script(task):
        return await gates[task["keyword"]](task) if task["keyword"] in gates else success(task)

    await new_worker(script)
    results = client.results(await client.search(map(str, range(300))), timeout=60)
    early = {(await anext(results)).keyword for _ in range(298)}
    assert early == set(map(str, range(300))) - set(gates)
    relay.tasks_read = 0
    for keyword, gate in gates.items():
        gate.open()
        assert (await anext(results)).keyword == keyword
    assert await anext(results, None) is None
    assert relay.tasks_read <= 50


async def test_results_include_cancelled_tasks_and_can_time_out(client):
    submitted = await client.search("nobody serves this")
    with pytest.raises(WaitTimeoutError, match=submitted.batch_ids[0]):
        await anext(client.results(submitted, timeout=0))
    await client.cancel_batch(submitted.batch_ids[0])
    assert [task.state async for task in client.results(submitted)] == ["cancelled"]


async def test_a_split_search_is_repeatable_and_tells_what_was_accepted(client, monkeypatch):
    monkeypatch.setattr(splitting, "TASK_LIMIT", 2)
    first, again = [await client.search(list("abcde"), idempotency_key="mine") for _ in range(2)]
    assert (len(first.batch_ids), first.batch_ids) == (3, again.batch_ids)
    with pytest.raises(InvalidRequestError) as refused:
        await client.search(["a", "b", "x" * 701])
    assert refused.value.problem.errors[0].field == "keywords[0]"
    assert [task.keyword for task in refused.value.accepted[0].tasks] == ["a", "b"]


async def test_the_plain_client_does_the_same(user, new_worker, receiver):
    await new_worker()

    def use():
        with Client(user.url, user.key) as client:
            submitted = client.search(["a", "b", "c"], webhook_url=receiver.url)
            assert sorted(task.keyword for task in client.results(submitted)) == ["a", "b", "c"]
            assert len(list(client.tasks(limit=2))) == 2
            with pytest.raises(NotFoundError, match="no such task"):
                client.task("0" * 24)
            with pytest.raises(AccessError):
                client.engines()
            return client.me().webhook_secret

    secret = await asyncio.to_thread(use)
    webhooks = [verify_webhook(call.body, call.headers, secret) for call in await receiver.got(3)]
    assert {webhook.task.keyword for webhook in webhooks} == {"a", "b", "c"}


async def test_a_closed_port_is_a_clear_error(client, relay):
    await relay.stop()
    client.retries = 1
    with pytest.raises(UnreachableError, match=f"No answer from {relay.url}") as failure:
        await client.me()
    assert isinstance(failure.value.__cause__, httpx.ConnectError)
    await relay.start()
