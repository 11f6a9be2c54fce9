"""The worker's HTTP server: signatures, slots and shutdown."""

import asyncio
import inspect
import signal
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import structlog
from aiohttp import web
from pydantic import ValidationError
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

from serpherd_core.net import outbound
from serpherd_core.net.addresses import Network
from serpherd_core.runtime import logs
from serpherd_core.runtime.settings import Environment, load
from serpherd_worker import attempt
from serpherd_worker.egress import Egress
from serpherd_worker.listening import listening
from serpherd_worker.protocol import AnchorTask, KeywordTask, Task, faults

Refusal = Callable[[Task], str | Awaitable[str | None] | None]

# A signature is good for five minutes either side of its time, so no copy can come later.
REMEMBER_LEASE_SECONDS = 600
LAST_POSTS_SECONDS = 3

log = structlog.get_logger()


def verifier(secret: str) -> Webhook:
    try:
        if secret.startswith("whsec_"):
            return Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        pass
    raise ValueError('The secret must be the "whsec_..." text that POST /servers returned.')


class Worker:
    """Serves the worker protocol around `handle`, an async function from task to result.

    `refuse` sees each task first, and returns a reason if this worker cannot do it.
    At shutdown, running tasks get `grace` seconds to finish.
    """

    def __init__(
        self,
        handle: attempt.Handler,
        *,
        secret: str,
        slots: int = 10,
        refuse: Refusal | None = None,
        grace: float = 10,
        allow_networks: Sequence[Network] | None = None,
    ) -> None:
        if slots < 1:
            raise ValueError("A worker needs at least one slot.")
        if allow_networks is None:
            allow_networks = load(Environment).allow_networks
        self._handle = handle
        self._verifier = verifier(secret)
        self._slots = slots
        self._refuse = refuse
        self._grace = grace
        self._allowed = allow_networks
        self._stopping = False
        self._leases: OrderedDict[str, float] = OrderedDict()
        self._working: set[asyncio.Task[bytes]] = set()
        self._unposted: set[asyncio.Task[None]] = set()

    def run(self, host: str = "127.0.0.1", port: int = 8100) -> None:
        """Serve until SIGINT or SIGTERM."""
        logs.configure("worker", load(Environment).log_level)
        asyncio.run(self.serve_until_signal(host, port))

    @asynccontextmanager
    async def serving(self, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
        """Serve inside a running event loop. Gives the base URL; port 0 takes a free one."""
        self._stopping = False
        async with outbound.session() as master:
            app = web.Application()
            app.router.add_get("/health", self._health)
            for kind in (KeywordTask, AnchorTask):
                app.router.add_post(kind.path, partial(self._receive, kind, master))
            async with listening(app, host, port) as url:
                try:
                    yield url
                finally:
                    await self._drain()

    async def serve_until_signal(self, host: str, port: int) -> None:
        """Internal: `run`, inside a running event loop."""
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop.set)
        # A thread for each slot, so that blocking handlers starve neither each other nor DNS.
        loop.set_default_executor(ThreadPoolExecutor(self._slots + 4))
        async with self.serving(host, port) as url:
            log.info("listening", url=url, slots=self._slots)
            await stop.wait()

    async def _health(self, _: web.Request) -> web.Response:
        state = {"slots": self._slots, "busy": len(self._working)}
        return web.json_response(state, status=503 if self._stopping else 200)

    async def _receive(
        self, kind: type[Task], master: aiohttp.ClientSession, request: web.Request
    ) -> web.Response:
        body = await request.read()
        try:
            self._verifier.verify(body, dict(request.headers), json_parse=False)
        except (WebhookVerificationError, UnicodeError) as error:
            return _answer(401, f"{error}. Check this worker's secret and its clock.")
        try:
            task = kind.model_validate_json(body)
        except ValidationError as error:
            return _answer(422, f"The worker cannot read this task: {faults(error)}")
        reason = self._refuse(task) if self._refuse else None
        if inspect.isawaitable(reason):
            reason = await reason

        # No await from here on: finding a free slot and taking it are one step.
        if task.lease_id in self._leases:
            return _answer(202, "Already accepted.")
        if reason:
            return _answer(422, reason)
        if self._stopping:
            return _answer(503, "The worker is stopping.")
        if len(self._working) >= self._slots:
            return _answer(429, f"All {self._slots} slots are busy.")
        self._remember(task.lease_id)
        self._start(task, master)
        return _answer(202, "Accepted.")

    def _remember(self, lease_id: str) -> None:
        now = self._leases[lease_id] = time.monotonic()
        while next(iter(self._leases.values())) < now - REMEMBER_LEASE_SECONDS:
            self._leases.popitem(last=False)

    def _start(self, task: Task, master: aiohttp.ClientSession) -> None:
        egress = Egress(master, task.proxy_url, self._allowed)
        work = asyncio.create_task(attempt.work(self._handle, task, egress))
        self._working.add(work)

        async def finish() -> None:
            try:
                body = await work
            finally:
                # Before posting: the next task can arrive ahead of the master's reply.
                self._working.discard(work)
            await attempt.report(master, task, body)

        finishing = asyncio.create_task(finish())
        self._unposted.add(finishing)
        finishing.add_done_callback(self._unposted.discard)

    async def _drain(self) -> None:
        """Let tasks finish; then post errors for the rest, so that no lease has to expire."""
        self._stopping = True
        if self._unposted:
            await asyncio.wait(self._unposted, timeout=self._grace)
        for work in self._working:
            work.cancel()
        if self._unposted:
            await asyncio.wait(self._unposted, timeout=LAST_POSTS_SECONDS)
        for finishing in self._unposted:
            finishing.cancel()
        await asyncio.gather(*self._unposted, return_exceptions=True)


def _answer(status: int, detail: str) -> web.Response:
    return web.json_response({"detail": detail}, status=status)
