"""Crawls one site's links and sitemaps breadth first, within a budget."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from yarl import URL

from serpherd_worker.crawl.challenge import WALL_CHARACTERS, is_challenge
from serpherd_worker.crawl.download import Fetched, UnreadableError
from serpherd_worker.crawl.encoding import decode
from serpherd_worker.crawl.fetcher import (
    AGENT,
    Fetcher,
    OffLimitsError,
    OutOfTimeError,
    RobotsUnavailableError,
    web_url,
)
from serpherd_worker.crawl.frontier import Frontier
from serpherd_worker.crawl.page import CrawledPage
from serpherd_worker.crawl.parser import ParserProcess
from serpherd_worker.crawl.sitemap import read_sitemap
from serpherd_worker.protocol import CaptchaError, TaskError

MAX_SITEMAPS = 10
# One challenge may guard only a login page. This many mean that the site blocks us.
MAX_CHALLENGES = 3


@dataclass(frozen=True)
class CrawlBudget:
    pages: int = 200
    seconds: float = 60


@dataclass
class CrawlReport:
    url: str = ""
    pages_read: int = 0
    pages_failed: int = 0
    challenges: int = 0
    cut_short: bool = False

    @property
    def truncated(self) -> bool:
        """Whether something may have been missed."""
        return self.cut_short or self.pages_failed > 0

    @property
    def is_blocked(self) -> bool:
        return self.challenges >= min(MAX_CHALLENGES, self.pages_read)


class Crawler:
    """Hands each page that it reads to `on_page`."""

    def __init__(
        self,
        http: aiohttp.ClientSession,
        budget: CrawlBudget,
        on_page: Callable[[CrawledPage], None],
        text_characters: int = WALL_CHARACTERS + 1,
    ) -> None:
        self._budget = budget
        self._on_page = on_page
        self._fetcher = Fetcher(http, until=time.monotonic() + budget.seconds)
        self._parser = ParserProcess(text_characters)
        self._report = CrawlReport()

    async def crawl(self, starts: Sequence[str]) -> CrawlReport:
        """Begin at the first of `starts` that can be read. Raises TaskError if none can."""
        try:
            async with asyncio.timeout(self._budget.seconds):
                await self._explore(await self._first_page(starts))
        except (TimeoutError, OutOfTimeError):
            self._report.cut_short = True
        finally:
            await self._parser.close()
        if not self._report.pages_read:
            raise TaskError(f"Could not read {starts[0]} within {self._budget.seconds:.0f} s.")
        return self._report

    async def _first_page(self, starts: Sequence[str]) -> CrawledPage:
        causes = []
        for start in starts:
            try:
                if (url := web_url(start)) is None:
                    raise OffLimitsError("it is not an HTTP URL")
                return await self._read(url, may_follow=lambda _: True)
            except (UnreadableError, OffLimitsError) as error:
                causes.append(f"{start} ({error})")
                if isinstance(error, OffLimitsError):  # the site refused, so do not retry over HTTP
                    break
        raise TaskError(f"Could not read {' or '.join(causes)}.")

    async def _explore(self, first: CrawledPage) -> None:
        report = self._report
        report.url = first.url
        frontier = Frontier(URL(first.url, encoded=True))
        await self._take(first, frontier)
        robots = await self._fetcher.robots(frontier.start)
        await self._read_sitemaps(robots.sitemaps, frontier)
        requests = 1
        while (url := frontier.pop()) and report.challenges < MAX_CHALLENGES:
            if not robots.can_fetch(str(url), AGENT):
                await asyncio.sleep(0)  # thousands in a row must not hold up other tasks
                continue
            if requests >= self._budget.pages:
                break
            requests += 1
            try:
                await self._take(await self._read(url, frontier.claim), frontier)
            except OffLimitsError:
                continue
            except (UnreadableError, CaptchaError):
                report.pages_failed += 1
        report.cut_short |= url is not None or frontier.overflowed

    async def _take(self, page: CrawledPage, frontier: Frontier) -> None:
        self._on_page(page)
        self._report.pages_read += 1
        await asyncio.to_thread(frontier.add, page.onward + [link.url for link in page.links])

    async def _read(self, url: URL, may_follow: Callable[[URL], bool]) -> CrawledPage:
        try:
            reply = await self._fetcher.get(url, may_follow, html_only=True)
        except RobotsUnavailableError as error:
            await self._parse(error.reply)
            raise
        page = await self._parse(reply)
        if reply.status >= 500 or reply.status in (403, 407, 408):  # a 403 is often a block
            raise UnreadableError(f"HTTP {reply.status}")
        if reply.status >= 300:
            raise OffLimitsError(f"HTTP {reply.status}")
        if b"<" not in reply.body:
            raise OffLimitsError("it is not an HTML page")
        self._report.cut_short |= reply.cut
        return page

    async def _parse(self, reply: Fetched) -> CrawledPage:
        """Raises CaptchaError if the reply is a challenge."""
        html = await asyncio.to_thread(decode, reply.body, reply.charset)
        page = await self._parser.parse(str(reply.url), html)
        if not is_challenge(reply.status, reply.headers, html, page):
            return page
        self._report.challenges += MAX_CHALLENGES if reply.status == 429 else 1
        raise CaptchaError(f"{reply.url} answered with a challenge (HTTP {reply.status}).")

    async def _read_sitemaps(self, listed: Iterable[str], frontier: Frontier) -> None:
        pending = deque(_urls(listed) or [frontier.start.with_path("/sitemap.xml")])
        read: set[URL] = set()
        while pending and len(read) < MAX_SITEMAPS and len(frontier) <= self._budget.pages:
            if (url := pending.popleft()) in read:
                continue
            read.add(url)
            with suppress(UnreadableError, OffLimitsError, OutOfTimeError):
                reply = await self._fetcher.get(url, lambda _: True, html_only=False)
                if reply.status == 200:
                    sitemap = await asyncio.to_thread(read_sitemap, reply.body)
                    await asyncio.to_thread(frontier.add, sitemap.pages)
                    pending += _urls(sitemap.sitemaps[: MAX_SITEMAPS + 1])
        self._report.cut_short |= bool(pending)


def _urls(texts: Iterable[str]) -> list[URL]:
    return [url for text in texts if (url := web_url(text))]
