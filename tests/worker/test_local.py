import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serpherd_worker.crawl.page import read_page
from serpherd_worker.search.local import SiteIndex
from tests.worker.rig import bundled, links, search, site

PAGES = {
    "/": '<title>Shop</title><a href="/green">one</a> <a href="/world">two</a> We sell green tea.',
    "/green": '<title>Green tea</title>Green tea is steamed.<img src="g.png" alt="Green tea">'
    '<a href="https://youtu.be/1">Green tea, brewed</a>',
    "/world": "<title>World</title>bánh mì, чай, 绿茶很好, żółw, 🍜 near me, c++ jobs, r&amp;d",
}


@pytest.mark.parametrize(
    ("keyword", "paths"),
    [
        ("GREEN tea", ["/green", "/"]),
        ("tea steamed", ["/green"]),
        *[
            (word, ["/world"])
            for word in ("Ba\u0301nh  Mi\u0300", "ЧАЙ", "茶", "żółw", "🍜 near me")
        ],
        *[(word, ["/world"]) for word in ("c++ jobs", "r&d")],
        *[(word, []) for word in ("banh mi", "coffee OR tea", "title:shop", "gre*", '"', "-")],
    ],
)
def test_pages_with_every_word_are_found_best_first(keyword, paths):
    index = SiteIndex()
    for path, markup in PAGES.items():
        index.add(read_page(f"http://s{path}", markup))
    assert [hit.link for hit in index.search(keyword, "organic")] == [f"http://s{p}" for p in paths]
    index.close()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"\"'*^:(){}+-, \0", "NEAR", "NOT", "OR", "tea"])).map("".join))
def test_no_keyword_is_query_syntax(keyword):
    index = SiteIndex()
    index.add(read_page("http://s/", "tea"))
    assert index.search(f"absent {keyword}", "organic") == []
    index.close()


async def test_a_private_site_is_crawled_once_and_answers_for_any_device(monkeypatch):
    monkeypatch.setenv("SERPHERD_ALLOW_NETWORKS", "none")
    async with site(PAGES) as served, bundled(local_site=served.url) as master:
        mobile, full, absent = await asyncio.gather(
            search(master, "green tea", "local", device="mobile", result_num=1),
            search(master, "green tea", "local", search_image=True, search_youtube=True),
            search(master, "coffee", "local"),
        )
    assert served.paths.count("/") == 1
    assert links(mobile) == [f"{served.url}/green"]
    assert "steamed" in mobile["search_data"]["organic"][0]["snippet"]
    assert full["search_data"]["images"][0]["image"] == f"{served.url}/g.png"
    assert links(full, "videos") == ["https://youtu.be/1"]
    assert absent["result_status"] == -2


async def test_a_site_that_was_down_is_crawled_by_the_next_task():
    pages = {}
    async with site(pages) as served, bundled(local_site=served.url) as master:
        assert (await search(master, "tea", "local"))["result_status"] == -1
        pages |= PAGES
        assert (await search(master, "tea", "local"))["result_status"] == 1
