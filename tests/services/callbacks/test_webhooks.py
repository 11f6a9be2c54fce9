import asyncio

import pytest
from aiohttp import web
from standardwebhooks import WebhookVerificationError

from serpherd_core.net import outbound
from tests.kit.waiting import until


def answering(*statuses, **headers):
    """Each status in turn, and then the last for good."""
    left = list(statuses)

    async def respond(request):
        return web.Response(status=left.pop(0) if len(left) > 1 else left[0], headers=headers)

    return respond


async def tries(user, task):
    events = await user.items(f"/tasks/{task['task_id']}/events")
    return [
        (e["status"], bool(e.get("retry_at"))) for e in events if e["type"].startswith("Webhook")
    ]


@pytest.mark.system
async def test_a_retry_keeps_its_id_is_signed_anew_and_shows_on_the_task(
    user, new_worker, receiver
):
    receiver.respond = answering(500, 200, **{"Retry-After": "2"})
    await new_worker()
    (task,) = await user.search("x", webhook_url=receiver.url)
    await user.saw(task, "WebhookDelivered")

    first, second = receiver.calls
    secret = await user.secret()
    assert (first.id, first.verify(secret)) == (second.id, second.verify(secret))
    assert int(second.headers["webhook-timestamp"]) >= int(first.headers["webhook-timestamp"]) + 2
    assert await tries(user, task) == [(500, True), (200, False)]


@pytest.mark.parametrize(("status", "count"), [(410, 1), (302, 4)])
@pytest.mark.system
async def test_retries_end_and_redeliver_starts_them_again(
    status, count, user, new_worker, receiver
):
    receiver.respond = answering(status, Location="/elsewhere")
    await new_worker()
    (task,) = await user.search("x", webhook_url=f"{receiver.url}/hook")
    await user.saw(task, "WebhookFailed", count)
    assert await tries(user, task) == [(status, True)] * (count - 1) + [(status, False)]

    receiver.respond = None
    await user.post(f"/tasks/{task['task_id']}/redeliver")
    await user.saw(task, "WebhookDelivered")
    assert [(call.path, call.id) for call in receiver.calls] == [
        ("/hook", receiver.calls[0].id)
    ] * (count + 1)


async def hang(request):
    await asyncio.Event().wait()


async def drip(request):
    request.transport.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while True:
        request.transport.write(b"z")
        await asyncio.sleep(0.1)


async def endless(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b"z" * 65536)


@pytest.mark.parametrize(
    ("respond", "event"),
    [(hang, "WebhookFailed"), (drip, "WebhookFailed"), (endless, "WebhookDelivered")],
)
@pytest.mark.system
async def test_a_bad_receiver_is_cut_off_and_holds_up_no_other(
    respond, event, user, new_worker, new_receiver, stores
):
    bad, good = await new_receiver(), await new_receiver()
    bad.respond = respond
    await new_worker()
    stuck = await user.search(*(f"k{n}" for n in range(400)), webhook_url=bad.url, wait=30)
    await user.search("mine", webhook_url=good.url)
    await good.got(1)

    if respond is not endless:
        assert len({call.id for call in bad.calls}) < len(stuck)  # most are still in line
    await user.saw(bad.calls[0].data, event)
    bad.respond = answering(410)
    mine = {"receiver": f"{user.id}/127.0.0.1:{bad.port}"}

    async def spent():
        return not await stores.mongo.database.deliveries.count_documents(mine)

    await until(spent)


async def test_more_webhooks_than_fit_in_memory_all_arrive_once(user, new_worker, receiver):
    async def bulky(task):
        return {"result_status": 1, "search_data": {"organic": [{"snippet": "z" * 70_000}]}}

    async def after_a_while(request):
        await all_done.wait()
        return web.Response()

    await new_worker(bulky)
    keywords, all_done = [f"k{n}" for n in range(400)], asyncio.Event()
    await user.batch_done((await user.search(*keywords))[0])
    receiver.respond = after_a_while
    await user.search(*keywords, webhook_url=receiver.url)
    await receiver.got(32)
    all_done.set()

    await until(lambda: len({call.id for call in receiver.calls}) == 400)
    assert len(receiver.calls) == 400


async def test_one_batch_completed_comes_when_every_task_has_ended(
    user, new_worker, receiver, stores
):
    await new_worker(serves=["bing"])
    request = {"engines": ["bing", "google"], "batch_webhook_url": receiver.url}
    tasks = await user.search("a", "b", **request)
    for task in tasks:
        if task["engine"] == "bing":
            await user.saw(task, "TaskSettled")
    assert receiver.calls == []
    await user.post(f"/batches/{tasks[0]['batch_id']}/cancel")
    for task in tasks:
        await user.saw(task, "TaskSettled")

    (call,) = await receiver.got(1)
    assert call.verify(await user.secret())["type"] == "batch.completed"
    assert call.data == await user.get(f"/batches/{tasks[0]['batch_id']}")
    assert (call.data["counts"]["completed"], call.data["counts"]["cancelled"]) == (2, 2)
    assert await stores.mongo.database.notices.count_documents({"owner": user.id}) == 1


async def test_a_rotated_secret_overlaps_with_the_old_one(user, new_worker, receiver):
    await new_worker()
    first = await user.secret()
    second = (await user.post("/me/webhook-secret"))["webhook_secret"]
    await user.search("x", webhook_url=receiver.url)
    (during,) = await receiver.got(1)
    third = (await user.post("/me/webhook-secret", {"overlap_seconds": 0}))["webhook_secret"]
    await user.search("x", webhook_url=receiver.url)
    _, afterwards = await receiver.got(2)

    assert during.verify(first) == during.verify(second)
    assert afterwards.verify(third)
    with pytest.raises(WebhookVerificationError):
        afterwards.verify(second)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_address_is_checked_again_as_the_socket_opens(host, receiver):
    async with outbound.Http(allowed=[]) as http:
        with pytest.raises(outbound.NoReplyError, match="SERPHERD_ALLOW_NETWORKS"):
            await http.request(f"http://{host}:{receiver.port}/", 5, b"{}")
    assert receiver.calls == []
