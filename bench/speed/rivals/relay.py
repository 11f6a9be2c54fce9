"""A relay that stores nothing: the same HTTP hops, with slots and answers kept in memory."""

import asyncio
import itertools
import os
from typing import Any

import aiohttp
import msgspec
import uvloop
from aiohttp import web
from msgspec import Struct

JSON = {"content-type": "application/json"}


class SearchBody(Struct):
    keywords: list[str]
    webhook_url: str = ""


class PostedResult(Struct):
    task_id: str
    search_data: msgspec.Raw


class MemoryRelay:
    def __init__(self, url: str, servers: list[str], slots: int) -> None:
        self._url = url
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=JSON)
        self._ids = map(str, itertools.count())
        self._waiting: asyncio.Queue[tuple[str, str, str]] = asyncio.Queue()
        self._running: dict[str, asyncio.Future[msgspec.Raw]] = {}
        self._answers: dict[str, msgspec.Raw] = {}
        self.slots = [self._slot(server) for server in servers * slots]

    async def search(self, request: web.Request) -> web.Response:
        search = msgspec.json.decode(await request.read(), type=SearchBody)
        if "wait" in request.query:  # only ever for what is cached
            found = [{"cached": True, "search_data": self._answers[k]} for k in search.keywords]
            return web.Response(body=msgspec.json.encode({"tasks": found}), headers=JSON)
        tasks = [{"task_id": next(self._ids), "keyword": keyword} for keyword in search.keywords]
        for task in tasks:
            self._waiting.put_nowait((task["task_id"], task["keyword"], search.webhook_url))
        return web.Response(status=202, body=msgspec.json.encode({"tasks": tasks}), headers=JSON)

    async def result(self, request: web.Request) -> web.Response:
        result = msgspec.json.decode(await request.read(), type=PostedResult)
        self._running.pop(result.task_id).set_result(result.search_data)
        return web.Response()

    async def _slot(self, server: str) -> None:
        while True:
            task_id, keyword, webhook_url = await self._waiting.get()
            task = {"task_id": task_id, "keyword": keyword}
            if keyword not in self._answers:
                answer = self._running[task_id] = asyncio.get_running_loop().create_future()
                await self._post(f"{server}/search", task | {"webhook_url": f"{self._url}/result"})
                self._answers[keyword] = await answer
            data = {**task, "search_data": self._answers[keyword]}
            await self._post(webhook_url, {"type": "task.completed", "data": data})

    async def _post(self, url: str, body: dict[str, Any]) -> None:
        async with self._http.post(url, data=msgspec.json.encode(body)) as reply:
            reply.raise_for_status()


async def serve() -> None:
    port, servers = int(os.environ["BENCH_PORT"]), os.environ["BENCH_SERVERS"].split()
    relay = MemoryRelay(f"http://127.0.0.1:{port}", servers, int(os.environ["BENCH_SLOTS"]))
    app = web.Application()
    app.add_routes([web.post("/search/", relay.search), web.post("/result", relay.result)])
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=2048).start()
    await asyncio.gather(*relay.slots)


if __name__ == "__main__":
    uvloop.run(serve())
