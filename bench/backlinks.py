"""Imports 2,000 backlinks and checks them all: `python -m bench.backlinks [--sites N]`.

It starts a stack and two bundled workers, and exits 1 past five minutes, on a wrong status, or if
a site was fetched by more tasks at once than SERPHERD_SITE_FETCHES allows.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from aiohttp import web

from serpherd import AsyncClient
from serpherd_cli.stack.stack import Stack

BACKLINKS, LIMIT_SECONDS = 2000, 300
ANSWER_SECONDS = 0.05
FILLER = "".join(
    f'<p>On tea, and <a href="/posts/{n}">more of it</a>. {"word " * 60}' for n in range(150)
)
# Of every 20 links, one is in each of these states. The others are live.
DAMAGED = {1: "nofollow", 2: "removed", 3: "page_gone", 4: "anchor_changed"}


class Sites:
    """Each port is a site. The first is the shop."""

    def __init__(self) -> None:
        self.urls: list[str] = []
        self.requests: Counter[str] = Counter()
        self.busy: Counter[str] = Counter()
        self.peak = 0

    async def answer(self, request: web.Request) -> web.Response:
        kind, _, number = request.path[1:].partition("/")
        self.requests[kind] += 1
        if kind != "post":
            return web.Response(status=404 if kind == "robots.txt" else 200)
        self.busy[request.host] += 1
        self.peak = max(self.peak, self.busy[request.host])
        await asyncio.sleep(ANSWER_SECONDS)
        self.busy[request.host] -= 1
        state = DAMAGED.get(int(number) % 20)
        rel, text = (
            "nofollow" * (state == "nofollow"),
            "here" if state == "anchor_changed" else "tea",
        )
        link = f'<a rel="{rel}" href="{self.target(int(number))}">{text}</a>' * (state != "removed")
        status = 404 if state == "page_gone" else 200
        return web.Response(text=FILLER + link, content_type="text/html", status=status)

    def target(self, number: int) -> str:
        return f"{self.urls[0]}/product/{number % 100}"


async def measure(site_count: int) -> bool:
    sites, app = Sites(), web.Application()
    app.router.add_get("/{path:.*}", sites.answer)
    await (runner := web.AppRunner(app)).setup()
    for _ in range(site_count + 1):
        await web.TCPSite(runner, "127.0.0.1", 0).start()
    sites.urls = [f"http://127.0.0.1:{port}" for _, port in runner.addresses]
    # Sorted by site, as an export often is, which is the worst order for a limit on each site.
    rows = (
        f"{sites.urls[1 + n * site_count // BACKLINKS]}/post/{n},{sites.target(n)},tea\n"
        for n in range(BACKLINKS)
    )
    content = ("Source url,Target url,Anchor\n" + "".join(rows)).encode()
    expected = Counter(DAMAGED.get(n % 20, "live") for n in range(BACKLINKS))
    env = {"SERPHERD_WORKER_NO_DIRECT": "1", "SERPHERD_WORKER_NO_BROWSER": "1"}
    with tempfile.TemporaryDirectory() as folder:
        async with (
            Stack(Path(folder), port=None, workers=2, env=env) as stack,
            AsyncClient(stack.info.api_url, stack.info.api_key) as client,
        ):
            print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
            began = time.monotonic()
            await client.import_backlinks(content)
            print(
                f"import of {BACKLINKS:,} on {site_count:,} sites: {time.monotonic() - began:.1f} s"
            )
            while (summary := await client.backlink_summary()).unchecked:
                if time.monotonic() > began + 2 * LIMIT_SECONDS:
                    break
                await asyncio.sleep(1)
            seconds = time.monotonic() - began
    await runner.cleanup()
    print(f"all checked after {seconds:.0f} s: {dict(+Counter(summary.counts))}")
    print(f"requests: {dict(sites.requests)}; most pages of one site at once: {sites.peak}")
    return seconds < LIMIT_SECONDS and +Counter(summary.counts) == expected and sites.peak <= 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=200)
    sys.exit(0 if asyncio.run(measure(parser.parse_args().sites)) else 1)
