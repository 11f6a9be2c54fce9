"""Tasks through real proxies that ask for a password: tinyproxy and microsocks."""

import json
from contextlib import asynccontextmanager

import pytest

from tests.worker.engines import through
from tests.worker.rig import (
    crawl,
    free_port,
    proxy_list,
    redirect,
    running,
    search,
    site,
    until_listening,
)

pytestmark = [pytest.mark.system, pytest.mark.parametrize("scheme", ["http", "socks5"])]

TEA = '<a href="https://shop.example/">tea</a>'
PASSWORD = "s3cret-w0rd"
# The proxy has an address of its own, which is outside SERPHERD_ALLOW_NETWORKS.
PROXY = "127.0.0.3"


@asynccontextmanager
async def proxied(scheme, folder, password=PASSWORD):
    port = free_port()
    config = folder / "tinyproxy.conf"
    config.write_text(f"Port {port}\nListen {PROXY}\nBind {PROXY}\nBasicAuth crawler {PASSWORD}\n")
    command = {
        "http": ["tinyproxy", "-d", "-c", config],
        "socks5": [
            "microsocks",
            "-i",
            PROXY,
            "-b",
            PROXY,
            "-p",
            port,
            "-u",
            "crawler",
            "-P",
            PASSWORD,
        ],
    }[scheme]
    proxy = {"scheme": scheme, "host": PROXY, "port": port, "username": "crawler"}
    with running(*command) as process:
        await until_listening(process, port, PROXY)
        async with proxy_list(**proxy, password=password) as proxies:
            yield proxies.url


@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
async def test_a_crawl_goes_through_the_proxy(scheme, secure, tls, tmp_path):
    async with (
        site({"/": TEA}, tls=tls if secure else None) as served,
        proxied(scheme, tmp_path) as proxy_url,
    ):
        result = await crawl(served.url, "tea", bare=True, proxy_url=proxy_url)
    assert result["result_status"] == 1
    assert {request.remote for request in served.requests} == {PROXY}
    assert PASSWORD not in json.dumps(result)


async def test_a_wrong_password_is_an_error_and_nothing_goes_direct(scheme, tmp_path):
    async with site({"/": TEA}) as served, proxied(scheme, tmp_path, "wr0ng") as proxy_url:
        result = await crawl(served.url, "tea", bare=True, proxy_url=proxy_url)
    assert (result["result_status"], served.paths) == (-1, [])
    assert "the proxy" in result["error"]
    assert "wr0ng" not in json.dumps(result)


async def test_a_proxy_is_no_way_to_a_private_address(scheme, tmp_path):
    async with (
        site({"/": TEA}, "127.0.0.2") as private,
        site({"/": redirect(private.url)}) as door,
        proxied(scheme, tmp_path) as proxy_url,
    ):
        for start in (private, door):
            result = await crawl(start.url, "tea", proxy_url=proxy_url)
            assert "SERPHERD_ALLOW_NETWORKS" in result["error"]
    assert private.paths == []


async def test_a_direct_search_goes_through_the_proxy(scheme, tmp_path, scrapers):
    async with proxied(scheme, tmp_path) as url, through("direct", scrapers) as (master, server):
        result = await search(master, engine="duckduckgo", proxy_url=url)
    assert result["result_status"] == 1
    assert {request.remote for request in server.requests} == {PROXY}
