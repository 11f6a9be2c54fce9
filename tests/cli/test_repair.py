"""`replay`, `audit` and parked messages, through the command line."""

import asyncio
import json
import sys

import msgspec
import pytest
from aiohttp import web
from bson import ObjectId

from serpherd_cli.repair.audit import audit
from serpherd_cli.repair.replay import replay
from serpherd_core.domain.tasks.events import Announcement, CacheMissed
from serpherd_core.messaging.bus import Bus
from serpherd_core.runtime import clock
from serpherd_core.stores.mongo import among
from serpherd_core.stores.tables import servers
from tests.kit.api import drained
from tests.kit.waiting import until


@pytest.fixture
def serpherd(stack, data_dir):
    async def run(*args):
        command = sys.executable, "-m", "serpherd_cli", *args, "--data-dir", data_dir
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        output, _ = await process.communicate()
        return process.returncode, output.decode()

    return run


@pytest.mark.system
async def test_replay_restores_every_projection(serpherd, user, new_worker, new_receiver, stores):
    async def later(request):
        return web.Response(status=503, headers={"Retry-After": "3600"})

    served, owed = await new_receiver(), await new_receiver()
    owed.respond = later
    await new_worker(serves=["bing"])
    hooks = {"webhook_url": served.url, "batch_webhook_url": served.url}
    done = await user.search("a", "b", engine="bing", tags=["t"], **hooks)
    (pending,) = await user.search("a", engine="bing", webhook_url=owed.url)
    waiting, cancelled = await user.search("c", "d")
    await user.post(f"/tasks/{cancelled['task_id']}/cancel")
    await served.got(3)
    await user.saw(pending, "WebhookFailed")
    for task in done:
        await user.saw(task, "TaskSettled")
    await user.task(waiting, waiting="no_server")

    async def answers():
        paths = ["/tasks", "/tasks?state=cancelled", "/tasks?tag=t", "/me/usage"]
        paths += [f"/batches/{task['batch_id']}" for task in (done[0], waiting)]
        return [await user.get(path) for path in paths]

    own = {"task": among(task["task_id"] for task in (*done, pending, waiting, cancelled))}
    before, events = await answers(), await stores.mongo.database.events.count_documents(own)
    database = stores.mongo.database
    for projection in (*stores.mongo.pools.values(), database.finished_tasks, database.deliveries):
        await projection.drop()
    assert await answers() != before
    assert (await serpherd("audit", "--settle", "0"))[0] == 1
    assert (await serpherd("replay"))[0] == 0

    assert await answers() == before
    assert await serpherd("audit") == (0, "Clean: log, pools, ledger and deliveries agree.\n")
    assert await stores.mongo.database.events.count_documents(own) == events
    assert await stores.mongo.database.deliveries.find_one({"_id": ObjectId(pending["task_id"])})
    await new_worker()
    await user.task(waiting, "completed")
    assert (len(served.calls), len(owed.calls)) == (3, 1)


@pytest.mark.system
async def test_replay_under_load_brings_back_nothing(user, new_worker, receiver, stores):
    worker = await new_worker(limit_process=10)
    await user.search(*(f"k{n}" for n in range(200)), webhook_url=receiver.url)
    while len(receiver.calls) < 200:
        await replay(stores)

    await drained(stores)
    assert await audit(stores, 30) == []  # a delivery that came back goes once its claim lapses
    assert (len(worker.offered), len(receiver.calls)) == (200, 200)


async def test_audit_names_each_mismatch(user, new_worker, stores):
    worker = await new_worker(serves=["bing"])
    (done,), (waiting,) = await user.search("a", engine="bing", wait=30), await user.search("b")
    await user.task(waiting, waiting="no_server")
    await drained_ledger(stores, worker)
    await stores.mongo.database.finished_tasks.insert_one(
        {"_id": (ghost := ObjectId()), "state": "failed"}
    )
    this_server = servers.update().where(servers.c.id == worker.id)

    async def spoil_and_audit():
        await stores.mongo.database.finished_tasks.delete_one({"_id": ObjectId(done["task_id"])})
        await stores.mongo.pools["keyword"].delete_one({"_id": ObjectId(waiting["task_id"])})
        await stores.mysql.write(this_server.values(current_process=3))
        return {(each.subject, each.problem) for each in await audit(stores, 0)}

    # Twice, since the services mend some of this by themselves, perhaps just before an audit.
    audits = await spoil_and_audit(), await spoil_and_audit()
    expected = {
        (done["task_id"], "is completed, but finished_tasks has no row"),
        (waiting["task_id"], "is queued, but in no pool"),
        (str(ghost), "has no events, but is in finished"),
        (f"server {worker.id}", "has current_process 3, but 0 leases"),
    }
    assert expected in audits and all(found <= expected for found in audits)
    await stores.mongo.database.finished_tasks.delete_one({"_id": ghost})
    await stores.mysql.write(this_server.values(current_process=0))
    await replay(stores)


async def drained_ledger(stores, worker):
    async def idle():
        (row,) = await stores.mysql.read(servers.select().where(servers.c.id == worker.id))
        return row.current_process == 0

    await until(idle)


@pytest.mark.system
async def test_a_bad_message_is_parked_listed_and_sent_again(serpherd, user, new_worker, stores):
    (task,) = await user.search("x")
    await user.task(task, waiting="no_server")
    good = Announcement(
        task["task_id"], 2, clock.now(), "", "1/google/low//", False, False, CacheMissed()
    )
    bad = msgspec.structs.replace(good, lane="no lane")
    await until(lambda: stores.bus.is_connected)
    await stores.bus.send("dispatcher", msgspec.json.encode([good, bad, good]))
    await stores.bus.send("cache_gate", b"\xff not JSON")

    async def parked():
        found = await stores.mongo.database.parked.distinct("_id")
        return len(found) == 2 and {str(each) for each in found}

    first = await until(parked)
    listed = {
        each["service"]: each
        for each in json.loads((await serpherd("parked", "list", "--json"))[1])
    }
    assert json.loads(listed["dispatcher"]["body"]) == [json.loads(msgspec.json.encode(bad))]
    assert "DecodeError" in listed["cache_gate"]["error"]
    await new_worker()
    await user.task(task, "completed")

    assert await serpherd("parked", "retry") == (0, "Sent 2 again.\n")
    assert not (again := await until(parked)) & first
    assert await serpherd("parked", "drop", *again) == (0, "Dropped 2.\n")


async def test_a_command_that_ends_while_the_bus_connects_leaves_nothing_running(settings):
    before = asyncio.all_tasks()

    def reconnecting():
        return [task for task in asyncio.all_tasks() - before if "connection_factory" in repr(task)]

    async with Bus(settings.amqp_url):
        while not reconnecting():
            await asyncio.sleep(0)

    assert not reconnecting()


async def test_a_message_that_comes_twice_yields_no_new_event(user, new_worker, receiver, stores):
    await new_worker()
    (shown,) = await user.search("x", webhook_url=receiver.url)
    await user.saw(shown, "WebhookDelivered")
    before = await user.events(shown)
    task = (await stores.events.load([shown["task_id"]]))[shown["task_id"]]
    for entry in reversed(await stores.entries.of_tasks([task.id])):
        for event in entry.events:
            stores.bus.announce(task, event, entry.at)

    await user.search("a later task", wait=30)
    assert (await user.events(shown), len(receiver.calls)) == (before, 1)
