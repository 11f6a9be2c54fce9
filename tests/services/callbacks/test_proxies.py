import asyncio

from serpherd_core.stores.tables import proxies
from tests.kit.waiting import until
from tests.kit.worker import success


async def add(admin, *ports):
    text = "\n".join(f"proxy.example:{port}:user:pw-{port}" for port in ports)
    reply = await admin.http.post("/proxies/import", files={"file": ("list.txt", text)})
    return reply.json()


async def proxied(new_worker, captcha=lambda task, port: False, **fields):
    """A worker that asks for a proxy, and notes which it got for each attempt."""
    used = []

    async def script(task):
        status, _, proxy = await worker.proxy(task)
        used.append((task["engine"], proxy["port"] if status == 200 else status))
        if status == 503:
            return {"result_status": -1}
        return {"result_status": -3} if proxy and captcha(task, proxy["port"]) else success(task)

    worker = await new_worker(script, **fields)
    return used


async def test_passwords_are_encrypted_never_returned_and_reach_the_worker(
    user, admin, new_worker, stores
):
    assert await add(admin, 1, 1) == {"created": 1, "updated": 0, "encoding": "utf-8"}
    assert await add(admin, 1) == {"created": 0, "updated": 1, "encoding": "utf-8"}
    worker = await new_worker(lambda task: asyncio.sleep(0))
    await user.search("x")
    (task,) = await worker.got(1)

    login = {"username": "user", "password": "pw-1"}
    assert (await worker.proxy(task))[2] == {
        "scheme": "http",
        "host": "proxy.example",
        "port": 1,
        **login,
    }
    seen = [await admin.items("/proxies"), await stores.mysql.read(proxies.select())]
    assert "pw-1" not in repr([seen, await user.items(f"/tasks/{task['task_id']}/events")])
    await worker.post(task["webhook_url"], success(task))


async def test_a_list_with_a_bad_line_adds_nothing(admin):
    reply = await admin.http.post("/proxies/import", content="good.example:1\nbad\n")
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, "line 2")
    assert await admin.items("/proxies") == []


async def test_the_least_recently_used_proxy_goes_next(user, admin, new_worker):
    used = await proxied(new_worker, limit_process=1)
    await user.search("none configured", wait=30)
    await add(admin, 1, 2, 3)
    await user.search(*"abcdef", wait=30)

    assert [port for _, port in used] == [204, 1, 2, 3, 1, 2, 3]


async def test_a_captcha_rests_a_proxy_for_that_engine_only(user, admin, new_worker):
    await add(admin, 1, 2)
    used = await proxied(
        new_worker, lambda t, port: (t["engine"], port) == ("google", 1), limit_process=1
    )
    await user.search(*"abc", wait=30)
    first, second = await admin.items("/proxies")
    await user.search(*"ab", engine="bing", wait=30)

    assert used == [("google", 1), *[("google", 2)] * 3, ("bing", 1), ("bing", 2)]
    assert [rest["site"] for rest in first["resting"]] == ["google"]
    assert (first["captcha_rate"], second["success_rate"]) == (1, 1)

    async def rested():
        return not (await admin.get(f"/proxies/{first['id']}"))["resting"]

    await until(rested)
    await user.search("d", wait=30)
    assert used[6] == ("google", 1)


async def test_tasks_wait_for_a_rested_proxy_without_burning_attempts(user, admin, new_worker):
    await add(admin, 1)
    used = await proxied(new_worker, lambda task, port: len(used) == 1, limit_process=1)
    tasks = await user.search(*"abcde")
    await user.batch_done(tasks[0])

    assert sorted(task["searched"] for task in await user.items("/tasks")) == [1] * 4 + [2]
    assert sum(port == 503 for _, port in used) <= 5


async def test_workers_that_ask_together_share_the_proxies_evenly(user, admin, new_worker):
    await add(admin, 1, 2, 3)
    worker = await new_worker(lambda task: asyncio.sleep(0))
    await user.search(*(f"k{n}" for n in range(30)))
    tasks = (await worker.got(30))[:30]
    first, again = [await asyncio.gather(*map(worker.proxy, tasks)) for _ in range(2)]

    ports = [proxy["port"] for _, _, proxy in first]
    assert min(map(ports.count, (1, 2, 3))) >= 6  # two replicas may choose alike
    assert [proxy["port"] for _, _, proxy in again] == ports
