"""Who may see and send what, and what scraped text can do."""

import re

import httpx
import pytest
from selectolax.lexbor import LexborHTMLParser

from serpherd_console.app import create_app
from serpherd_console.pages import fleet, proxies, users
from tests.console.hostile import MARKUP, QUOTED_LINK, hostile
from tests.kit.serving import Loopback
from tests.kit.waiting import until

ADMIN_ROUTES = [
    (method, re.sub(r"{\w+}", "1", route.path))
    for module in (fleet, proxies, users)
    for route in module.routes.routes
    for method in route.methods
]


async def test_a_login_leads_back_to_the_page_and_its_cookie_is_no_use_to_the_api(
    visitor, login, stack
):
    browser = await visitor()
    asked = await browser.get("tasks?state=failed", follow_redirects=True)
    done = await browser.post(asked.url, data=login)
    assert done.headers["location"] == "/console/tasks?state=failed"
    cookie, *attributes = done.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(attributes)

    assert (await browser.get("tasks")).status_code == 200
    api = await browser.get(f"{stack.info.api_url}/me", headers={"Cookie": cookie})
    assert api.status_code == 401
    await browser.post("logout")
    assert (await browser.get("")).headers["location"] == "/console/login"


async def test_a_login_over_https_gets_a_secure_cookie_and_never_leaves_the_site(visitor, login):
    browser = await visitor()
    headers = {"Origin": "https://serp.example", "Sec-Fetch-Site": "same-origin"}
    done = await browser.post("login?next=//other.example/console/", data=login, headers=headers)
    assert done.headers["location"] == "/console/"
    assert "Secure" in done.headers["set-cookie"].split("; ")


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
async def test_a_form_from_elsewhere_does_nothing(visitor, user, login, headers):
    browser = await visitor(user)
    del browser.headers["Origin"]
    search = {"keywords": "x", "engines": "google", "devices": "desktop"}
    for path, data in (("search", search), ("login", login), ("logout", {})):
        reply = await browser.post(path, data=data, headers=headers)
        assert (reply.status_code, "set-cookie" in reply.headers) == (403, False)
    assert await user.items("/tasks") == []


async def test_only_an_admin_gets_the_admin_pages(visitor, user):
    member, stranger = await visitor(user), await visitor()
    assert len(ADMIN_ROUTES) > 20
    for method, path in ADMIN_ROUTES:
        assert (await member.request(method, path)).status_code == 403, path
        refused = await stranger.request(method, path)
        if method == "GET":
            assert "/console/login" in refused.headers["location"]
        else:
            assert refused.status_code == 401 and 'action="/console/login' in refused.text
    assert not re.search(r"/console/(servers|proxies|users)", (await member.get("")).text)


async def test_a_user_cannot_see_the_task_of_another(visitor, admin, user):
    (task,) = await admin.search("private")
    browser = await visitor(user)
    for path in (f"tasks/{task['task_id']}", f"batches/{task['batch_id']}"):
        assert (await browser.get(path)).status_code == 404


async def test_no_value_in_an_address_reaches_another_route(visitor, admin):
    browser = await visitor(admin)
    for path in ("tasks/..%2Fme", "tasks/%2E%2E", "users/1%2Fusage", "keywords/history/export"):
        assert (await browser.get(path)).status_code == 404, path
    assert (await browser.post("keywords/import/run")).status_code == 404
    await admin.search("tagged", tags=["a"])
    assert "tagged" in (await browser.get("tasks", params={"tag": "a"})).text
    assert "tagged" not in (await browser.get("tasks", params={"tag": "a&limit=5"})).text


async def test_scraped_and_typed_text_stays_text_under_a_strict_policy(visitor, admin, new_worker):
    worker = await new_worker(hostile, name=MARKUP)
    (task,) = await admin.search(MARKUP, tags=[MARKUP], wait=20)
    check = await admin.anchors("blog.example", MARKUP)
    (keyword,) = (await admin.post("/keywords", {"keyword": MARKUP, "domain": "a.example"}))[
        "items"
    ]
    site = {"domain": "blog.example", "anchor_key": [MARKUP]}
    (anchor,) = (await admin.post("/anchors", site))["items"]
    trackers = [f"keywords/{keyword['id']}", f"anchors/{anchor['id']}"]
    for tracker in trackers:
        await until(lambda tracker=tracker: admin.items(f"/{tracker}/history"))
    tasks = [f"tasks/{each['task_id']}" for each in (task, check)]
    lists = ["", "tasks", "keywords", "anchors", "servers", f"batches/{task['batch_id']}"]
    editors = [f"servers/{worker.id}", *(f"{tracker}/edit" for tracker in trackers)]

    browser, outward = await visitor(admin), set()
    for path in (*lists, *tasks, *trackers, *editors):
        reply = await browser.get(path)
        page = LexborHTMLParser(reply.text)
        assert MARKUP in page.body.text(), path
        assert not page.css("body script, main img, style, [style], [onerror], [onmouseover]")
        policy = reply.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        outward |= {a.attributes["href"] for a in page.css("a:not([href^='/'], [href^='#'])")}
    assert outward == {QUOTED_LINK}


async def test_a_body_past_the_limit_is_refused_with_or_without_a_length(visitor, user):
    async def chunks():
        for _ in range(5):
            yield b"a=" + b"x" * (128 << 10) + b"&"

    browser = await visitor(user)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    unsized = await browser.post("login", content=chunks(), headers=form)
    sized = await browser.post("search", data={"keywords": "x" * (4 << 20)})
    assert (unsized.status_code, sized.status_code) == (413, 413)
    assert "limit of 4 MiB" in sized.text


async def test_an_outage_gives_a_friendly_page_and_keeps_the_login():
    class Gone(Loopback):
        async def handle(self, request):
            raise AssertionError("it has stopped")

    async with Gone() as api:
        pass
    async with httpx.AsyncClient(base_url=api.url, trust_env=False) as http:
        transport, cookies = httpx.ASGITransport(create_app(http)), {"serpherd_login": "token"}
        async with httpx.AsyncClient(transport=transport, cookies=cookies) as browser:
            reply = await browser.get("http://console/console/tasks")
    assert (reply.status_code, "set-cookie" in reply.headers) == (503, False)
    assert "not available just now" in reply.text and "Try again" in reply.text
