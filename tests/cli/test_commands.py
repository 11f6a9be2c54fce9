"""What the pages in docs/ do not show: failures, exit codes and hostile results."""

import asyncio
from functools import partial

import pytest

from tests.kit.worker import success

HOSTILE = "[red]tea[/] [/nothing] \x1b]0;title\x07\x9b2J"


@pytest.fixture
def as_user(serpherd, user):
    return partial(serpherd, url=user.url, api_key=user.key)


async def test_a_local_stack_is_found_and_keywords_come_from_standard_input(
    serpherd, data_dir, new_worker
):
    await new_worker()
    args = "search", "--json", "-e", "google,bing"
    ran = await serpherd(*args, stdin="c++ jobs\nчай\nчай\n".encode(), data_dir=data_dir)
    assert ran.code == 0
    assert sorted((task["keyword"], task["engine"], task["state"]) for task in ran.lines) == [
        (keyword, engine, "completed")
        for keyword in ("c++ jobs", "чай")
        for engine in ("bing", "google")
    ]


async def test_a_scraped_title_stays_text(as_user, new_worker):
    async def script(task):
        return success(task | {"keyword": HOSTILE})

    await new_worker(script)
    table, lines = await asyncio.gather(as_user("search", "a"), as_user("search", "b", "--json"))
    assert "[red]tea[/] [/nothing]  ]0;title  2J" in table.out
    assert not {"\x1b", "\x07", "\x9b"} & set(table.out + lines.out)
    assert lines.json["search_data"]["organic"][0]["title"] == HOSTILE


@pytest.mark.system
async def test_each_way_to_fail_has_its_exit_code(as_user, new_worker):
    async def captcha(task):
        return {"result_status": -3}

    await new_worker(captcha, serves=["google"])
    expected = {
        ("search", "tea"): (1, "1 of 1 tasks failed"),
        ("search", "tea", "-e", "gogle"): (2, 'Did you mean "google"?'),
        ("tasks", "show", "../me"): (2, ""),
        ("keys", "revoke", "1"): (2, "Add --yes"),
        ("servers", "list"): (4, "admin"),
        ("search", "tea", "-e", "bing", "--timeout", "0"): (5, "The tasks keep running"),
    }
    runs = await asyncio.gather(*(as_user(*args) for args in expected))
    for ran, (code, message) in zip(runs, expected.values(), strict=True):
        assert (ran.code, message in ran.err) == (code, True), ran


async def test_a_failed_export_leaves_the_old_file(as_user, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    ran = await as_user("batches", "export", "0" * 24, "-o", "out.csv")
    assert (ran.code, ran.err) == (2, "There is no such batch.\n")
    assert (tmp_path / "out.csv").read_text() == "old"
