"""The fake workers and the webhook receiver: one listener, which tells them apart by path."""

import asyncio
import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from secrets import token_hex
from typing import Any, Self
from urllib.parse import urlsplit

import aiohttp
import msgspec
from msgspec import Struct

from bench.speed.fake_results import RESULTS, result_pages
from bench.speed.minimal_http import Listener, Poster
from bench.speed.tally import BadRunError, Tally
from serpherd_cli.stack.ports import LOOPBACK, free_port, http_url

STALL_SECONDS = 45
RESULT = (
    b'{"task_id":"%b","keyword":"%b","engine":"google","device":"desktop",'
    b'"result_status":1,"proxy":null,"search_data":%b}'
)


class Dispatch(Struct, gc=False):
    task_id: str
    keyword: str
    webhook_url: str


class SearchData(Struct, gc=False):
    organic: list[msgspec.Raw]


class WebhookData(Struct, gc=False):
    keyword: str
    search_data: SearchData | None


class WebhookBody(Struct, gc=False):
    type: str
    data: WebhookData


read_dispatch = msgspec.json.Decoder(Dispatch).decode
read_webhook = msgspec.json.Decoder(WebhookBody).decode


class FakePeers:
    def __init__(self) -> None:
        self.tally = Tally()
        self._port = free_port()
        self._poster = Poster(self._fault)
        self._pages: Iterator[bytes] = itertools.cycle(result_pages())
        self._limits: dict[bytes, int] = {}
        self._busy: Counter[bytes] = Counter()
        self._held: deque[tuple[bytes, Dispatch]] = deque()
        self._allowance = math.inf
        self._task_seconds = 0.0
        self._goal = 0
        self._reached = asyncio.Event()
        self.webhook_url = f"{http_url(LOOPBACK, self._port)}/hook"

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._server = await self._loop.create_server(
            lambda: Listener(self._handle), LOOPBACK, self._port, backlog=4096
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()

    @property
    def held(self) -> int:
        return len(self._held)

    def servers(self, count: int, slots: int) -> list[str]:
        """The base URLs of that many workers, each with that many slots."""
        paths = [f"/{slots}/{number}" for number in range(count)]
        self._limits |= {f"{path}/search".encode(): slots for path in paths}
        return [http_url(LOOPBACK, self._port) + path for path in paths]

    async def pull(self, server: str, url: str, secret: str) -> None:
        """Be that server's worker, by asking `url` for its tasks."""
        path, poll = f"{urlsplit(server).path}/search".encode(), {"worker": "bench", "url": url}
        tasks: list[dict[str, Any]] = []
        async with aiohttp.ClientSession(headers={"authorization": f"Bearer {secret}"}) as http:
            while True:
                answers = [{"lease_id": task["lease_id"], "status": 202} for task in tasks]
                async with http.post(f"{url}/pull", json=poll | {"answers": answers}) as reply:
                    if not reply.ok:  # a secret that was made just now may not be known yet
                        await asyncio.sleep(0.1)
                        continue
                    tasks = [each["task"] for each in (await reply.json())["dispatches"]]
                for task in tasks:
                    self._take(path, msgspec.convert(task, Dispatch))

    @contextmanager
    def large_results(self) -> Iterator[None]:
        """Each is 60 KB, and differs from all the others, since identical ones are stored once."""
        usual, pages = self._pages, itertools.cycle(result_pages(32, snippet_words=950))
        self._pages = (b'{"id":"%b",%b' % (token_hex().encode(), page[1:]) for page in pages)
        yield
        self._pages = usual

    def begin(self, task_seconds: float = 0, allowance: float = math.inf) -> Tally:
        """Start a run's tally. Tasks past the allowance are held, and keep their slots."""
        self.tally, self._task_seconds = Tally(), task_seconds
        self.allow(allowance)
        return self.tally

    def allow(self, allowance: float) -> None:
        self._allowance = allowance
        while self._held and self._allowance:
            self._answer(*self._held.popleft())

    async def webhooks(self, count: int) -> None:
        """Wait until the run has had that many, for as long as they keep coming."""
        self._goal = count
        while (before := len(self.tally.delivered)) < count:
            self._reached.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reached.wait(), STALL_SECONDS)
            if len(self.tally.delivered) == before:
                faults = "".join(f"; {fault}" for fault in self.tally.faults)
                raise BadRunError(f"webhooks stopped at {before} of {count}{faults}")

    def _fault(self, fault: str) -> None:
        self.tally.faults[fault] += 1

    def _handle(self, path: bytes, body: bytes) -> None:
        try:
            if path == b"/hook":
                self._receive(read_webhook(body))
            elif path in self._limits:
                self._take(path, read_dispatch(body))
        except msgspec.DecodeError as error:
            self._fault(f"a malformed request: {error}")

    def _take(self, server: bytes, task: Dispatch) -> None:
        self.tally.starts.append(time.perf_counter())
        self.tally.servers.add(server)
        self._busy[server] += 1
        if self._busy[server] > self._limits[server]:
            self._fault("a worker was sent more than its limit")
        if self._task_seconds:
            self._loop.call_later(self._task_seconds, self._answer, server, task)
        else:  # not at once, so that tasks which arrive together count against the limit together
            self._loop.call_soon(self._answer, server, task)

    def _answer(self, server: bytes, task: Dispatch) -> None:
        if not self._allowance:
            self._held.append((server, task))
            return
        self._allowance -= 1
        self._busy[server] -= 1
        self.tally.answered.add(task.keyword)
        body = RESULT % (task.task_id.encode(), task.keyword.encode(), next(self._pages))
        self._poster.post(task.webhook_url, body)

    def _receive(self, webhook: WebhookBody) -> None:
        tally, page = self.tally, webhook.data.search_data
        if webhook.type != "task.completed" or not page or len(page.organic) != RESULTS:
            self._fault(f"a {webhook.type} webhook without its results")
        if webhook.data.keyword not in tally.delivered:
            tally.delivered.add(webhook.data.keyword)
            tally.last_webhook_at = time.perf_counter()
            if len(tally.delivered) == self._goal:
                self._reached.set()
