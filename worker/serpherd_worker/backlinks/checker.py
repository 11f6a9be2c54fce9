"""Reads a backlink task's page, and reports what is on it. The master says what that means."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import aiohttp
from yarl import URL

from serpherd.models.backlinks import PageReading
from serpherd_core.net.backlinks import GONE, WALLS, fold, is_target
from serpherd_worker.backlinks.crawl_delays import CrawlDelays
from serpherd_worker.backlinks.directives import directives
from serpherd_worker.backlinks.following import Follower
from serpherd_worker.backlinks.shared_replies import SharedReplies
from serpherd_worker.browser.devices import DEVICES
from serpherd_worker.browser.pool import BrowserPool, Visitor
from serpherd_worker.browser.tab import Destination
from serpherd_worker.crawl import fetcher as f
from serpherd_worker.crawl.challenge import WALL_CHARACTERS, is_challenge
from serpherd_worker.crawl.download import Fetched, UnreadableError
from serpherd_worker.crawl.encoding import decode
from serpherd_worker.crawl.page import CrawledPage
from serpherd_worker.crawl.parser import ParserProcess
from serpherd_worker.egress import Egress
from serpherd_worker.protocol import BacklinkTask, CaptchaError, Result, Status, TaskError

ATTEMPTS = 3  # where another proxy, or a slower pace, may get through
IDLE_PARSERS = 4
MOST_REFRESHES = 3
BARE_CHARACTERS = 200  # a page with less text and no links is only a shell for its scripts
ANY_HOST = re.compile(r".+")


class BacklinkChecker:
    def __init__(self, browser: BrowserPool | None) -> None:
        self._browser, self._replies = browser, SharedReplies()
        self._delays = CrawlDelays()
        self._parsers: list[ParserProcess] = []

    async def check(self, task: BacklinkTask, egress: Egress) -> Result:
        """A wall or an error is an answer too, unless another attempt could do better."""
        browser = self._browser if self._browser and self._browser.is_installed else None
        async with egress.session() as http, self._parser() as parser:
            visit = _Visit(task, egress, http, parser, self._replies, self._delays, browser)
            reading = await visit.read()
        if task.searched < ATTEMPTS and (egress.issued or reading.http_status == 429):
            if reading.outcome == "unreachable":
                raise TaskError(reading.reason)
            if reading.outcome == "blocked" and reading.http_status:
                raise CaptchaError(reading.reason)
        has_link = any(each.found for each in reading.backlinks)
        return Result(Status.SUCCESS if has_link else Status.NOT_FOUND, reading.model_dump())

    @asynccontextmanager
    async def _parser(self) -> AsyncIterator[ParserProcess]:
        """Starting one takes longer than a check, so a few are kept."""
        parser = self._parsers.pop() if self._parsers else ParserProcess(WALL_CHARACTERS + 1)
        try:
            yield parser
            if len(self._parsers) < IDLE_PARSERS:
                self._parsers.append(parser)
        finally:
            if parser not in self._parsers:
                await parser.close()

    async def aclose(self) -> None:
        while self._parsers:
            await self._parsers.pop().close()


@dataclass
class _Visit:
    _task: BacklinkTask
    _egress: Egress
    _http: aiohttp.ClientSession
    _parser: ParserProcess
    _replies: SharedReplies
    _delays: CrawlDelays
    _browser: BrowserPool | None

    def __post_init__(self) -> None:
        since = self._task.created_at if self._task.searched <= 1 else datetime.now(UTC)
        self._get = partial(self._replies.get, self._http, since)
        until = time.monotonic() + self._task.seconds_left / 2
        self._fetcher = f.Fetcher(self._http, until, partial(self._get, limit=f.MAX_ROBOTS_BYTES))
        self._reading = PageReading(outcome="read")

    async def read(self) -> PageReading:
        reading = self._reading
        try:
            await self._read()
        except (f.ForbiddenError, CaptchaError) as error:
            reading.outcome, reading.reason = "blocked", str(error)
        except (UnreadableError, f.OffLimitsError, TaskError) as error:
            reading.outcome, reading.reason = "unreachable", str(error)
        except f.OutOfTimeError:
            reading.outcome, reading.reason = "blocked", "robots.txt asks for too long a pause"
        return reading

    async def _read(self) -> None:
        reply, page = await self._fetch()
        reading = self._reading
        if reply.status in GONE:
            reading.outcome, reading.reason = "gone", f"HTTP {reply.status}"
            return
        if reply.status not in (200, 203):
            raise UnreadableError(f"HTTP {reply.status}")
        if b"<" not in reply.body:
            raise UnreadableError("it is not an HTML page")
        anchors, robots = set(map(fold, self._task.anchors)), await self._fetcher.robots(reply.url)
        follower = Follower(self._get, reply.url.origin(), robots, anchors, self._task.known_links)
        reading.backlinks = [await follower.links_to(page, each) for each in self._task.targets]
        headers = reply.headers.getall("X-Robots-Tag", [])
        reading.robots, reading.canonical = directives([*page.robots, *headers]), page.canonical
        if not (missing := [each for each in reading.backlinks if not each.found]):
            return
        doubt = "the page is too large to read whole" if reply.cut else None
        if page.has_scripts and self._browser:
            try:
                shown = await self._render(self._browser, page.url, [m.target for m in missing])
            except (TaskError, UnreadableError) as error:
                doubt = f"the browser could not read it: {error}"
            else:
                reading.rendered = True
                reading.robots = directives([*page.robots, *shown.robots, *headers])
                for each in missing:
                    again = await follower.links_to(shown, each.target)
                    each.found, each.unfollowed = again.found, again.unfollowed
        elif page.has_scripts:
            reading.has_unread_scripts = True
            if not page.links and len(page.text) < BARE_CHARACTERS:
                doubt = "the page is made by JavaScript, and the worker has no browser"
        for each in missing:
            each.doubt = None if each.found else doubt

    async def _fetch(self) -> tuple[Fetched, CrawledPage]:
        """A bare page with a `<meta>` refresh is a redirect."""
        url = f.web_url(self._task.page)
        for _ in range(MOST_REFRESHES):
            if not url:
                break
            try:
                robots = await self._fetcher.robots(url)
                await self._delays.take_turn(url.origin(), robots.crawl_delay(f.AGENT))
                reply = await self._fetcher.get(url, lambda _: True, html_only=True)
            except f.RobotsUnavailableError as error:
                await self._parse(error.reply)
                raise
            page = await self._parse(reply)
            url, is_bare = f.web_url(page.refresh), len(page.text) < BARE_CHARACTERS
            if not (url and url != reply.url and is_bare and reply.status == 200):
                return reply, page
        raise UnreadableError("it redirects in a loop" if url else "it is no HTTP URL")

    async def _parse(self, reply: Fetched) -> CrawledPage:
        """Raises CaptchaError for a wall."""
        self._reading.url, self._reading.http_status = str(reply.url), reply.status
        html = await asyncio.to_thread(decode, reply.body, reply.charset)
        page = await self._parser.parse(str(reply.url), html)
        if is_challenge(reply.status, reply.headers, html, page):
            raise CaptchaError(f"it answers with a challenge (HTTP {reply.status})")
        if reply.status in WALLS:
            raise CaptchaError(f"it refuses the request (HTTP {reply.status})")
        return page

    async def _render(self, browser: BrowserPool, url: str, targets: list[str]) -> CrawledPage:
        """The page as its scripts leave it, or as soon as it has a link to each target."""
        visitor = Visitor(await self._egress.proxy(), DEVICES["desktop", 0], is_passing=True)
        where = Destination(URL(url).host or "", ANY_HOST, "en-US,en", self._egress.allowed)
        async with browser.tab(visitor, where) as tab:
            async for shown_url, html in tab.watch(url):
                page = await self._parser.parse(shown_url, html)
                if all(any(is_target(link.url, each) for link in page.links) for each in targets):
                    break
            if is_challenge(200, {}, html, page):
                raise CaptchaError("it was shown a challenge")
        return page
