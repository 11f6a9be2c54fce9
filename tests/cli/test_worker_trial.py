"""`serpherd worker read` and `worker try`."""

import gzip
import json

import pytest

from tests.worker import engines, pages
from tests.worker.pages import desktop_result, google_page, link
from tests.worker.rig import site

PAGE = google_page(desktop_result(link(1), "[red]Tea\x1b[2J"))


@pytest.mark.system
async def test_read_prints_a_saved_page_as_text_or_json(serpherd, tmp_path):
    (tmp_path / "page.gz").write_bytes(gzip.compress(PAGE.encode()))
    shown = await serpherd("worker", "read", "page.gz")
    assert "[red]Tea" in shown.out and "\x1b[2J" not in shown.out
    result = (await serpherd("worker", "read", "-", "--json", stdin=PAGE.encode())).json
    assert (result["result_status"], result["search_data"]["organic"][0]["link"]) == (1, link(1))


@pytest.mark.parametrize(("page", "status"), [(pages.CAPTCHA, -3), ("<p>New</p>", -1)])
async def test_read_gives_the_status_of_a_page_without_results(serpherd, page, status):
    result = (await serpherd("worker", "read", "-", "--json", stdin=page.encode())).json
    assert (result["result_status"], result["search_data"]) == (status, None)
    assert result["error"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["read", "absent.html"], "No such file"),
        (["read", "-", "--engine", "gogle"], "gogle"),
        (["try", "tea", "--no-direct", "--proxy", "ftp://proxy.example:1"], "--proxy"),
        (["try", "tea", "--no-direct", "--engine-url", "google"], "ENGINE=URL"),
        (["try", "tea", "--no-direct", "--browser-path", "absent"], "not a program"),
    ],
)
async def test_bad_input_is_named(serpherd, arguments, cause):
    ran = await serpherd("worker", *arguments)
    assert (ran.code, cause in ran.err) == (2, True), ran.err


async def test_try_makes_one_search_and_names_its_back_end(serpherd):
    async with site(engines.openserp) as server:
        arguments = "--no-direct", "--openserp", server.url, "-n", 3, "--json"
        ran = await serpherd("worker", "try", "tea", *arguments)
    assert (len(ran.json["search_data"]["organic"]), ran.err) == (3, "Back end: openserp\n")


async def test_try_without_a_browser_says_how_to_install_one(serpherd, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    arguments = "--no-direct", "--engine-url", "google=http://127.0.0.1:1", "--json"
    ran = await serpherd("worker", "try", "tea", *arguments)
    assert ran.code == 1
    assert "Install one with: sudo " in json.loads(ran.out)["error"]
