import asyncio

import pytest
from bson import ObjectId

from serpherd_core.runtime import clock
from tests.kit.api import drained
from tests.kit.waiting import until
from tests.kit.worker import Gate, success


async def test_a_repeat_sent_as_the_webhook_arrives_is_a_hit(user, new_worker, receiver):
    worker = await new_worker()
    for number in range(1, 16):
        await user.search(f"k{number}", webhook_url=receiver.url)
        await receiver.got(number)
        assert (await user.search(f" K{number} ", wait=30))[0]["cached"]
    assert len(worker.offered) == 15


async def test_max_age_zero_scrapes_again(user, new_worker):
    worker = await new_worker()
    cached = [(await user.search("x", max_age=age, wait=30))[0]["cached"] for age in (None, 0, 60)]
    assert (cached, len(worker.offered)) == ([False, False, True], 2)


async def test_not_found_is_an_answer_but_an_empty_success_is_not(user, new_worker):
    async def script(task):
        status = -2 if task["searched"] == 2 else 1
        return {"result_status": status, "search_data": {"organic": []}}

    worker = await new_worker(script)
    (first,), (again,) = [await user.search("x", wait=30) for _ in range(2)]

    assert (first["state"], first["result_status"], first["searched"]) == ("completed", -2, 2)
    assert (again["cached"], again["result_status"], len(worker.offered)) == (True, -2, 2)


async def test_the_domains_latest_crawl_answers_a_subset_of_its_keys(user, new_worker):
    worker = await new_worker()
    await user.anchors("Bücher.example", "red", "blue")
    subset = await user.anchors("xn--bcher-kva.example", "BLUE")
    superset = await user.anchors("bücher.example", "red", "green")

    assert [match["key"] for match in subset["search_data"]["anchor_text"]] == ["BLUE"]
    assert (subset["cached"], superset["cached"], len(worker.offered)) == (True, False, 2)


async def test_a_target_is_applied_even_if_the_worker_ignores_it(user, new_worker):
    await new_worker()
    task = await user.anchors("site.example", "red", target="https://elsewhere.example/")
    assert (task["result_status"], task["search_data"]["anchor_text"]) == (-2, [])


async def test_a_follower_learns_nothing_of_its_leader(new_user, new_worker):
    leader_user, follower_user = await new_user(), await new_user()
    worker = await new_worker(gate := Gate())
    (leader,) = await leader_user.search("Same", tags=["secret"])
    await worker.got(1)
    (follower,) = await follower_user.search("same")
    await follower_user.task(follower, waiting="sharing")
    gate.open()

    shown = await follower_user.task(follower, "completed")
    events = await follower_user.items(f"/tasks/{follower['task_id']}/events")
    assert (shown["cached"], shown["keyword"], len(worker.offered)) == (True, "same", 1)
    assert leader["task_id"][:20] not in repr([shown, events])


async def test_a_fresh_request_does_not_join_a_scrape_that_began_before_it(user, new_worker):
    worker = await new_worker(Gate())
    await user.search("x")
    await worker.got(1)
    (fresh,) = await user.search("x", max_age=0)
    assert (await worker.got(2))[1]["task_id"] == fresh["task_id"]


@pytest.mark.system
async def test_followers_get_a_result_though_the_leader_is_cancelled(user, new_worker, stores):
    worker = await new_worker(gate := Gate())
    (leader,) = await user.search("x")
    await worker.got(1)
    followers = [(await user.search("x"))[0] for _ in range(3)]
    for follower in followers:
        await user.task(follower, waiting="sharing")
    await user.post(f"/tasks/{leader['task_id']}/cancel")
    gate.open()

    for follower in followers:
        assert (await user.task(follower, "completed"))["cached"]
    assert ((await user.task(leader))["state"], len(worker.offered)) == ("cancelled", 1)
    await drained(stores)


@pytest.mark.system
async def test_followers_share_a_failure_rather_than_repeat_it(user, new_worker):
    joined = asyncio.Event()

    async def captcha(task):
        await joined.wait()
        return {"result_status": -3}

    worker = await new_worker(captcha)
    await user.search("x")
    await worker.got(1)
    (follower,) = await user.search("x")
    await user.task(follower, waiting="sharing")
    joined.set()

    assert (await user.task(follower, "failed"))["error"]["code"] == "attempts_exhausted"
    assert len(worker.offered) == 10


@pytest.mark.system
async def test_a_leader_whose_cancellation_was_cut_short_is_not_joined_again_and_again(
    user, new_worker, stores
):
    async def silent_at_first(task):
        return success(task) if len(worker.tasks) > 1 else None

    worker = await new_worker(silent_at_first)
    (leader,) = await user.search("x")
    (sent,) = await worker.got(1)
    pool, this = stores.mongo.pools["keyword"], {"_id": ObjectId(leader["task_id"])}
    stale = await until(lambda: pool.find_one(this | {"stage": "running"}))
    await user.post(f"/tasks/{leader['task_id']}/cancel")
    await worker.post(sent["webhook_url"], {"result_status": -1})
    await drained(stores)
    await pool.insert_one(stale | {"due": clock.from_now(3600)})

    (follower,) = await user.search("x", wait=30)
    assert follower["state"] == "completed"
    assert (await user.events(follower)).count("ScrapeJoined") == 1
