import json
from base64 import b64decode

import pytest
from aiohttp import web

from tests.worker import engines
from tests.worker.engines import API_KEY, KEYWORDS, VIDEO, link, through
from tests.worker.rig import bundled, free_port, links, proxy_list, search, send, site

WITH_IMAGES = [
    *[(backend, "google") for backend in ("openserp", "searxng", "serpapi")],
    ("direct", "duckduckgo"),
]
EVERY = WITH_IMAGES + [("direct", name) for name in ("brave", "mojeek", "startpage", "yahoo")]
HANOI = {"lat": 21.0278, "lng": 105.8342}


@pytest.mark.parametrize(("backend", "engine"), EVERY)
async def test_pages_that_overlap_give_distinct_links_in_order(backend, engine, scrapers):
    async with through(backend, scrapers) as (master, _):
        for asked, expected in ((3, 3), (30, 30), (200, 42)):
            result = await search(master, engine=engine, result_num=asked)
            rows = [(row["position"], row["link"]) for row in result["search_data"]["organic"]]
            assert rows == [(n, link(n)) for n in range(1, expected + 1)]


@pytest.mark.parametrize(("backend", "engine"), WITH_IMAGES)
async def test_a_keyword_reaches_the_back_end_and_comes_back_unchanged(backend, engine, scrapers):
    async with through(backend, scrapers) as (master, _):
        for keyword in KEYWORDS:
            result = await search(master, keyword, engine)
            assert result["keyword"] == result["search_data"]["organic"][0]["title"] == keyword


@pytest.mark.parametrize(("backend", "engine"), WITH_IMAGES)
async def test_images_and_videos_come_when_asked_for(backend, engine, scrapers):
    async with through(backend, scrapers) as (master, _):
        plain = await search(master, engine=engine)
        full = await search(master, engine=engine, search_image=True, search_youtube=True)
    assert set(plain["search_data"]) == {"url", "backend", "organic"}
    assert links(full, "videos") == [VIDEO]
    images = [(row["link"], row["image"]) for row in full["search_data"]["images"]]
    assert images == [(link(n), f"{link(n)}.png") for n in range(1, 11)]


@pytest.mark.parametrize(
    ("backend", "engine", "sent", "ignored"),
    [
        ("openserp", "duckduckgo", {"lang": "fr", "region": "CA"}, None),
        ("searxng", "google", {"language": "fr-CA"}, None),
        ("serpapi", "google", {"hl": "fr", "gl": "ca"}, None),
        ("serpapi", "bing", {"mkt": "fr-ca"}, None),
        ("serpapi", "duckduckgo", {"kl": "ca-fr"}, None),
        ("direct", "duckduckgo", {"l": "ca-fr"}, None),
        ("direct", "yahoo", {}, ["language", "country"]),
    ],
)
async def test_language_and_country_are_passed_on_or_listed(
    backend, engine, sent, ignored, scrapers
):
    async with through(backend, scrapers) as (master, server):
        result = await search(master, engine=engine, language="fr", country="CA")
    request = server.requests[-1]
    assert sent.items() <= {**request.query, **await request.post()}.items()
    assert result["search_data"].get("ignored") == ignored


def answering(status, body, **headers):
    async def answer(request):
        if request.path == "/config":
            return await engines.searxng(request)
        text = body if isinstance(body, str) else json.dumps(body)
        return web.Response(status=status, text=text, headers=headers)

    return answer


def unresponsive(cause):
    return answering(200, {"results": [], "unresponsive_engines": [["google", cause]]})


OTHER_ENGINE = {"url": link(1), "engines": ["bing"], "positions": [1]}
FAILURES = [
    ("openserp", answering(429, {"error": "captcha_detected"}), -3, "captcha"),
    ("openserp", answering(403, {"error": "blocked"}), -3, "blocked"),
    ("openserp", answering(429, {"error": "rate_limited"}), -1, "rate_limited"),
    ("openserp", answering(200, {"results": []}), -2, ""),
    ("openserp", answering(200, {"results": []}, **{"X-Fallback-Engine": "bing"}), -1, "bing"),
    ("openserp", answering(200, {}), -1, "another format"),
    ("searxng", unresponsive("CAPTCHA"), -3, "CAPTCHA"),
    ("searxng", unresponsive("Suspended: access denied"), -3, "access denied"),
    ("searxng", unresponsive("timeout"), -1, "timeout"),
    ("searxng", answering(200, {"results": []}), -2, ""),
    ("searxng", answering(200, {"results": [OTHER_ENGINE]}), -1, "other engines"),
    ("searxng", answering(403, "Forbidden"), -1, "search.formats"),
    ("serpapi", answering(200, {"error": "Google hasn't returned any results for it."}), -2, ""),
    ("serpapi", answering(401, {"error": f"Invalid API key {API_KEY}"}), -1, "Invalid API key"),
    ("serpapi", answering(429, {"error": "You ran out of searches."}), -1, "ran out"),
    ("serpapi", answering(502, "<html>"), -1, "HTTP 502"),
    ("serpapi", answering(200, {}), -1, "not a search result"),
    ("direct", answering(202, "<p>"), -3, "HTTP 202"),
    ("direct", answering(200, '<div class="anomaly-modal"></div>'), -3, "captcha"),
    ("direct", answering(500, "<p>"), -1, "HTTP 500"),
    ("direct", answering(200, '<div class="no-results">No results found.</div>'), -2, ""),
    ("direct", answering(200, "<p>A new layout</p>"), -1, "layout"),
]


@pytest.mark.parametrize(("backend", "answer", "status", "error"), FAILURES)
async def test_captcha_block_and_no_results_get_their_status(
    backend, answer, status, error, scrapers
):
    async with through(backend, scrapers, answer) as (master, _):
        result = await search(master, engine=dict(WITH_IMAGES)[backend])
    assert result["result_status"] == status
    assert error in result.get("error", "")
    assert API_KEY not in json.dumps(result)


async def test_a_captcha_on_a_later_page_is_not_passed_off_as_a_short_list(scrapers):
    async def second_fails(request):
        later = answering(429, {"error": "captcha_detected"})
        return await (engines.openserp if request.query["start"] == "0" else later)(request)

    async with through("openserp", scrapers, second_fails) as (master, _):
        assert (await search(master, result_num=30))["result_status"] == -3


@pytest.mark.parametrize("backend", ["openserp", "searxng", "serpapi_url"])
async def test_a_back_end_that_is_down_is_an_error_and_no_refusal(backend):
    options = {backend: f"http://127.0.0.1:{free_port()}"}
    key = API_KEY if backend == "serpapi_url" else None
    async with bundled(**options, serpapi_key=key) as master:
        assert (await search(master))["error"].startswith("Could not connect to")


@pytest.mark.parametrize(
    ("backend", "fields", "advice"),
    [
        ("direct", {"engine": "google"}, "--openserp URL or --searxng URL or --serpapi-key KEY"),
        ("direct", {"engine": "local"}, "--local-site URL"),
        ("direct", {"engine": "brave", "search_image": True}, "images"),
        ("searxng", {"engine": "yandex"}, 'no back end for "yandex"'),
        ("searxng", {"engine": "bing", "search_image": True}, "images"),
        ("searxng", {"geo_location": HANOI}, "--serpapi-key"),
        ("openserp", {"device": "mobile"}, "--serpapi-key"),
        ("serpapi", {"engine": "yandex", "device": "mobile"}, "mobile results"),
    ],
)
async def test_what_no_back_end_can_honour_is_refused_with_advice(
    backend, fields, advice, scrapers
):
    async with through(backend, scrapers) as (master, server):
        lease = await send(master, **fields)
    assert lease.status == 422
    assert advice in lease.detail
    assert set(server.paths) <= {"/config"}


async def test_best_effort_lists_what_it_left_out_but_swaps_no_engine(scrapers):
    async with through("openserp", scrapers, best_effort=True) as (master, _):
        result = await search(master, device="mobile", geo_location=HANOI)
        assert (await send(master, engine="naver")).status == 422
    assert result["search_data"]["ignored"] == ["device", "geo_location"]


async def test_serpapi_is_paid_for_only_what_the_others_cannot_do(scrapers):
    async with (
        site(engines.openserp) as free,
        through("serpapi", scrapers, openserp=free.url) as (master, paid),
    ):
        plain = await search(master)
        await search(master, device="mobile", geo_location=HANOI)
        await search(master, engine="bing", geo_location=HANOI)
    google, bing = (request.query for request in paid.requests)
    assert plain["search_data"]["backend"] == "openserp"
    assert (google["device"], google["api_key"]) == ("mobile", API_KEY)
    assert b"latitude_e7:210278000\nlongitude_e7:1058342000" in b64decode(google["uule"][2:])
    assert (float(bing["lat"]), float(bing["lon"])) == (21.0278, 105.8342)


async def test_openserp_is_told_the_proxy(scrapers):
    async with (
        proxy_list(port=3128, username="u", password="p@ss") as proxies,
        through("openserp", scrapers) as (master, server),
    ):
        await search(master, proxy_url=proxies.url)
    assert server.requests[0].headers["X-Proxy-URL"] == "http://u:p%40ss@127.0.0.1:3128"


@pytest.mark.parametrize(("device_os", "system"), [(0, "Windows"), (1, "Macintosh")])
async def test_a_direct_search_poses_as_the_desktop_that_was_asked_for(device_os, system, scrapers):
    async with through("direct", scrapers) as (master, server):
        await search(master, engine="duckduckgo", device_os=device_os)
    assert system in server.requests[0].headers["User-Agent"]
