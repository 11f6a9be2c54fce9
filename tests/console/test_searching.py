"""Searching in the console, and finding a search again."""

import html
import re

import pytest
from aiohttp import web as server
from playwright.async_api import expect

from serpherd_core.stores.users import ADMIN
from tests.kit.waiting import until
from tests.kit.worker import success


def words(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", reply.text)).split())


def alert(reply):
    return html.unescape(re.search(r'role="alert">(.*?)</p>', reply.text, re.DOTALL)[1])


async def test_the_forms_offer_what_the_fleet_serves(user, visitor, new_worker):
    await new_worker(serves=["local", "bing"])
    web = await visitor(user)
    for page in ("search", "keywords/import", "projects/new"):
        chips = re.findall(r'name="engines" value="(\w+)"( checked)?', (await web.get(page)).text)
        assert chips == [("bing", " checked"), ("local", "")], page


async def test_the_search_form_has_every_field_and_names_them_by_label(user, visitor):
    web = await visitor(user)
    usual = {"keywords": "b\na", "engines": "google", "devices": "desktop"}
    for typed, sentence in (
        ({"keywords": " "}, "Keywords: must not be empty."),
        ({"max_age": "soon"}, "Oldest cached result: must be a whole number."),
        ({"result_num": "900"}, "Results: must be at most 200."),
        ({"metadata": "[7]"}, 'Metadata: must be a JSON object, such as {"id": 7}.'),
    ):
        assert alert(await web.post("search", data=usual | typed)) == sentence
    assert alert(await web.get("tasks?batch_id=7")).startswith("Batch: must be an id of 24")

    more = {"metadata": '{"id": 7}', "max_age": "9", "batch_webhook_url": "https://a.example/"}
    batch = await web.post("search", data=usual | more, follow_redirects=True)
    assert re.findall(r"<bdi>(\w)</bdi>", batch.text) == ["b", "a"]
    task = (await user.items("/tasks"))[0]
    assert [task[name] for name in more] == [{"id": 7}, 9, "https://a.example/"]
    pasted = await web.get("tasks", params={"batch_id": f" {task['batch_id']} ", "prefix": "A"})
    assert re.findall(r"<bdi>(\w)</bdi>", pasted.text) == ["a"]
    assert "b and 1 more" in words(await web.get("batches"))
    for told in ("2 tasks cancelled.", "No task was left to cancel."):
        assert told in words(
            await web.post(f"batches/{task['batch_id']}/cancel", follow_redirects=True)
        )
    assert "Finished 0 0.0 a minute, 0 failed; 2 more cancelled" in words(await web.get(""))


async def test_a_user_reads_what_was_not_applied_and_what_to_do_and_retries_at_once(
    user, visitor, new_worker
):
    async def script(task):
        result = success(task)
        result["search_data"]["ignored"] = ["language"]
        return result

    def refuse(task):
        advice = {"detail": "Start it with --searxng URL."}
        return server.json_response(advice, status=422) if task["keyword"] == "odd" else None

    worker = await new_worker(script, refuse=refuse)
    done, odd = await user.search("tea", "odd", language="de", country="AT", wait=30)
    web = await visitor(user)
    assert "Language de not applied Country AT Priority" in words(
        await web.get(f"tasks/{done['task_id']}")
    )
    assert "Why it failed: No worker can run this search. Try another" in words(
        await web.get(f"tasks/{odd['task_id']}")
    )

    worker.refuse, batch = None, f"batches/{odd['batch_id']}"
    assert "Retry the failed" in words(await web.get(batch))
    assert "runs 1 failed task again" in words(
        await web.post(f"{batch}/retry", follow_redirects=True)
    )
    after = words(await web.get(batch))
    assert "Retried ." in after and "Retry the failed" not in after


@pytest.mark.parametrize("is_admin", [False, True])
async def test_a_failed_check_quotes_a_workers_flags_only_to_an_admin(
    new_user, visitor, new_worker, is_admin
):
    advice = "Start it with --searxng URL."
    account = await (new_user(role=ADMIN) if is_admin else new_user())
    await new_worker(refuse=lambda _: server.json_response({"detail": advice}, status=422))
    [keyword] = (await account.post("/keywords", {"keywords": ["odd"]}))["items"]
    path = f"keywords/{keyword['id']}"

    async def checks():
        return await account.items(f"/{path}/history")

    [check] = await until(checks)
    assert (check["error"], check["error_code"]) == (advice, "unsupported")
    web = await visitor(account)
    for page in ("keywords", path):
        shown = (await web.get(page)).text
        assert (advice in shown, "ask an admin" in shown) == (is_admin, not is_admin), page


async def test_a_form_sent_after_the_login_has_ended_comes_back_as_typed(admin, visitor, login):
    web, typed = await visitor(), {"keywords": 'tea & "more"\ngrün', "engines": "bing"}
    ended = await web.post("search", data=typed | {"url": "s3cret", "is_secret": "url"})
    assert "the form was not sent" in alert(ended) and "s3cret" not in ended.text
    action, kept = (
        html.unescape(re.search(pattern, ended.text)[1])
        for pattern in (r'padded" action="/console/(.*?)"', r'"kept_form" value="(.*?)"')
    )
    before = await admin.items("/tasks")
    wrong = await web.post(action, data=login | {"password": "wrong", "kept_form": kept})
    assert html.escape(kept) in wrong.text
    form = await web.post(action, data=login | {"kept_form": kept}, follow_redirects=True)
    assert "Nothing was sent" in alert(form) and 'tea & "more" grün' in words(form)
    assert login["password"] not in form.text and await admin.items("/tasks") == before

    large = await (await visitor()).post("search", data={"keywords": "k" * 200_000})
    assert "too large to keep" in alert(large)


async def test_check_now_keeps_the_tab(user, visitor):
    tracked = {"domain": "a.example", "keywords": ["tea"], "devices": ["desktop", "mobile"]}
    here = f"keywords/{(await user.post('/keywords', tracked))['items'][0]['id']}"
    web, tab = await visitor(user), "engine=google&device=mobile"
    action = re.search(
        r'action="/console/([^"]*/run[^"]*)"', (await web.get(f"{here}?{tab}")).text
    )[1]
    assert (await web.post(html.unescape(action))).headers["location"] == f"/console/{here}?{tab}"


@pytest.mark.system
async def test_on_a_phone_rows_differ_and_the_way_back_keeps_the_filter(page, admin):
    await admin.search("phone", engines=["google", "bing"], devices=["desktop", "mobile"])
    await page.set_viewport_size({"width": 390, "height": 800})
    await page.goto(listed := "/console/tasks?prefix=phone&state=queued")
    rows = await page.locator("tbody tr").all_inner_texts()
    assert len({re.search(r"\w+ · \w+", row)[0] for row in rows}) == 4
    await page.get_by_role("link", name="phone").first.click()
    await page.get_by_role("button", name="Cancel task").click()
    await expect(page.get_by_text("The task is cancelled.")).to_be_visible()
    await page.locator("a.back").click()
    await expect(page).to_have_url(listed)
