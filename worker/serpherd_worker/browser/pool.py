"""Shares one browser among searches: starts it on first use, and stops it when idle or broken."""

import asyncio
import gc
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import structlog
from patchright.async_api import BrowserContext, Error

from serpherd_worker.browser.chromium import ANSWER_SECONDS, Chromium
from serpherd_worker.browser.devices import Device
from serpherd_worker.browser.programs import find_programs, install_advice
from serpherd_worker.browser.relay import Relay
from serpherd_worker.browser.tab import Destination, Tab
from serpherd_worker.protocol import CaptchaError, Proxy, TaskError

IDLE_SECONDS = 120
SEARCHES_PER_BROWSER = 75  # its memory grows with each, and comes back only with a restart
COOKIE_JARS = 2000
# In these the engines remember a search's language and place, which must not colour the next.
PREFERENCES = ("UULE", "PREF", "_EDGE_S", "_EDGE_CD", "SRCHHPGUSR", "USRLOC")

log = structlog.get_logger()


class Visitor(NamedTuple):
    """Whom an engine sees. Each has its own cookies."""

    proxy: Proxy | None
    device: Device
    is_passing: bool = False  # at a stranger's page, which gets no cookies and leaves none


@dataclass
class Session:
    """A visitor's browser context, used by one search at a time. It caches the engine's scripts."""

    visitor: Visitor
    chromium: Chromium
    context: BrowserContext
    relay: Relay

    async def close(self) -> None:
        await self.chromium.tidy(self.context.close())
        await self.relay.stop()


class BrowserPool:
    def __init__(self, browser_path: str | None, pages: int) -> None:
        self._browser_path, self._pages = browser_path, pages
        self._room = asyncio.Semaphore(pages)
        self._switching = asyncio.Lock()  # held to start or stop the browser
        self._chromium: Chromium | None = None
        self._idle: list[Session] = []
        self._cookies: OrderedDict[Visitor, list[Any]] = OrderedDict()
        self._users = self._open_tabs = self._searches = 0
        self._stopper: asyncio.Task[None] | None = None

    @property
    def is_installed(self) -> bool:
        return find_programs(self._browser_path) is not None

    @asynccontextmanager
    async def tab(self, visitor: Visitor, destination: Destination) -> AsyncIterator[Tab]:
        """A new page. Whatever goes wrong with the browser is raised as TaskError."""
        if self._stopper:
            self._stopper.cancel()
        self._users += 1
        try:
            async with self._room, self._turn():
                session, tab = await self._open(visitor, destination)
                ending: BaseException | None = None
                try:
                    yield tab
                except BaseException as error:
                    ending = error
                    raise
                finally:
                    await asyncio.shield(self._release(session, tab, ending))
        except Error as error:
            log.warning("the browser failed", cause=error.message[:500])
            raise TaskError("The browser or its page crashed.") from None
        finally:
            # A page leaves megabytes in cycles of too few objects to set off the collector.
            gc.collect()
            self._users -= 1
            if not self._users:
                self._stopper = asyncio.create_task(self._stop_when_idle())

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """A browser that has done its share is stopped, as soon as its last page has closed."""
        while self._searches >= SEARCHES_PER_BROWSER:
            if self._open_tabs:
                await asyncio.sleep(0.05)
            else:
                await asyncio.shield(self._stop())
        self._searches += 1
        self._open_tabs += 1
        try:
            yield
        finally:
            self._open_tabs -= 1

    async def close(self) -> None:
        if self._stopper:
            self._stopper.cancel()
        await self._stop()

    async def _open(self, visitor: Visitor, destination: Destination) -> tuple[Session, Tab]:
        """A browser that cannot open a page has died or hangs, and is replaced once."""
        for _ in range(2):
            chromium, session = await self._running(), None
            try:
                async with asyncio.timeout(2 * ANSWER_SECONDS):
                    session = self._take_idle(visitor) or await self._new_session(chromium, visitor)
                    tab = await Tab.open(
                        session.context, session.relay, visitor.device, destination
                    )
                return session, tab
            except BaseException as error:
                if isinstance(error, Exception):
                    log.warning("restarting the browser", cause=repr(error)[:500])
                    chromium.kill()
                if session:
                    await session.close()
                if not isinstance(error, Exception):
                    raise
        raise TaskError("The browser could not open a page; see the worker's log.")

    async def _running(self) -> Chromium:
        async with self._switching:
            if not (self._chromium and self._chromium.is_alive):
                await self._discard()
                if not (programs := find_programs(self._browser_path)):
                    raise TaskError(f"The worker's browser is gone. {install_advice()}")
                self._chromium = await Chromium.start(programs)
            return self._chromium

    def _take_idle(self, visitor: Visitor) -> Session | None:
        session = next((each for each in reversed(self._idle) if each.visitor == visitor), None)
        if session:
            self._idle.remove(session)
        return session

    async def _new_session(self, chromium: Chromium, visitor: Visitor) -> Session:
        relay, browser = Relay(visitor.proxy), chromium.browser
        await relay.start()
        try:
            context = await browser.new_context(
                **visitor.device.context_options(browser.version),
                proxy={"server": relay.url, "bypass": "<-loopback>"},
                accept_downloads=False,
            )
            await context.add_cookies(self._cookies.get(visitor, []))
        except BaseException:
            await relay.stop()
            raise
        return Session(visitor, chromium, context, relay)

    async def _release(self, session: Session, tab: Tab, ending: BaseException | None) -> None:
        """Only a session whose search went well is used again. A captcha costs it its cookies."""
        went_well = ending is None or isinstance(ending, GeneratorExit)
        went_well &= not session.visitor.is_passing
        if isinstance(ending, CaptchaError):
            self._cookies.pop(session.visitor, None)
        if went_well:
            await session.chromium.tidy(self._keep_cookies(session))
            await session.chromium.tidy(tab.close())
        if not (went_well and session.chromium.is_alive):
            await session.close()
            return
        self._idle.append(session)
        if len(self._idle) > 2 * self._pages:
            await self._idle.pop(0).close()

    async def _keep_cookies(self, session: Session) -> None:
        cookies = await session.context.cookies()
        for name in {cookie["name"] for cookie in cookies} & {*PREFERENCES}:
            await session.context.clear_cookies(name=name)
        self._cookies[session.visitor] = [c for c in cookies if c["name"] not in PREFERENCES]
        self._cookies.move_to_end(session.visitor)
        if len(self._cookies) > COOKIE_JARS:
            self._cookies.popitem(last=False)

    async def _stop_when_idle(self) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        await asyncio.shield(self._stop())

    async def _stop(self) -> None:
        async with self._switching:
            await self._discard()

    async def _discard(self) -> None:
        chromium, self._chromium = self._chromium, None
        idle, self._idle, self._searches = self._idle, [], 0
        for session in idle:
            await session.relay.stop()
        if chromium:
            await chromium.stop()
            log.info("browser stopped")
