"""The browser back end's time, traffic and memory: `python -m bench.browser PAGE.html.gz`.

A loopback server gives that saved Google page for every search, to a browser that has run a
script. The searches go through a stack of their own. Exits 1 if a limit is passed.
"""

import argparse
import asyncio
import gzip
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
from aiohttp import web

from serpherd import AsyncClient
from serpherd.models import Task
from serpherd_cli.stack.stack import Stack
from serpherd_worker.trial import read_page

PAGES_OPEN = 4
READ_MS, MEGABYTES, GROWTH = 100, 1500, 1.15
SCRIPT_CHECK = '<script>document.cookie = "ran=1"; location.reload()</script>'


@asynccontextmanager
async def serving(packed_page: bytes) -> AsyncIterator[str]:
    async def search(request: web.Request) -> web.Response:
        if "ran" not in request.cookies:
            return web.Response(text=SCRIPT_CHECK, content_type="text/html")
        headers = {"Content-Encoding": "gzip", "Content-Type": "text/html; charset=utf-8"}
        return web.Response(body=packed_page, headers=headers)

    app = web.Application()
    app.router.add_get("/search", search)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def reading_ms(page: bytes) -> float:
    times = []
    for _ in range(21):
        began = time.perf_counter()
        read_page(page, "google", images=False)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def megabytes(worker: psutil.Process) -> float:
    """Proportional set size, since the browser's processes share most of their pages."""
    total = 0
    for process in (worker, *worker.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def kill_browser(worker: psutil.Process) -> None:
    """A parent is listed before its children, so the first is the browser itself."""
    next(each for each in worker.children(recursive=True) if "chrom" in each.name()).kill()


async def search(url: str, count: int, results: int) -> tuple[list[Task], list[float], float]:
    """The finished tasks, the memory after each, and the seconds that all took."""
    tasks: list[Task] = []
    memory = []
    with tempfile.TemporaryDirectory() as folder:
        async with Stack(Path(folder), port=None, workers=0) as stack:
            flags = "--no-direct", "--engine-url", f"google={url}"
            await stack.add_worker("browser", slots=PAGES_OPEN, args=flags)
            worker = psutil.Process(stack.info.pids["worker"][0])
            async with AsyncClient(stack.info.api_url, stack.info.api_key) as client:
                began = time.monotonic()
                sent = await client.search([f"tea {n}" for n in range(count)], result_num=results)
                async for task in client.results(sent):
                    tasks.append(task)
                    memory.append(await asyncio.to_thread(megabytes, worker))
                    if len(tasks) in (count // 3, 2 * count // 3):
                        kill_browser(worker)
                return tasks, memory, time.monotonic() - began


async def measure(packed_page: bytes, count: int) -> bool:
    page = gzip.decompress(packed_page)
    organic = (read_page(page, "google", images=False).search_data or {})["organic"]
    links = [row["link"] for row in organic]
    print(f"reading {len(page):,} bytes: {(milliseconds := reading_ms(page)):.0f} ms")
    async with serving(packed_page) as url:
        tasks, memory, seconds = await search(url, count, len(links))
    right = [task for task in tasks if [hit.link for hit in task.serp.organic] == links]
    repeated = sum(task.searched > 1 for task in tasks)
    print(f"{len(right)} of {count} searches right; {repeated} took a second attempt")
    traffic = statistics.median(task.serp.bytes_used or 0 for task in right)
    print(f"each search: {seconds / count:.2f} s, {traffic:,.0f} bytes")
    fifth = count // 5
    medians = [statistics.median(memory[n * fifth : (n + 1) * fifth]) for n in range(5)]
    print(f"MB by fifths: {', '.join(f'{mb:.0f}' for mb in medians)}; peak {max(memory):.0f}")
    is_flat = max(medians) < GROWTH * medians[0]
    return milliseconds < READ_MS and len(right) == count and is_flat and max(memory) < MEGABYTES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--searches", type=int, default=500)
    given = parser.parse_args()
    sys.exit(0 if asyncio.run(measure(given.page.read_bytes(), given.searches)) else 1)
