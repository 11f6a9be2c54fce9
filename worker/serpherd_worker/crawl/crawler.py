"""Crawls one site's links and sitemaps breadth first, within a budget."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from serpherd_core.net.backlinks import GONE
from serpherd_core.net.links import page_key
from serpherd_worker.crawl.challenge import WALL_CHARACTERS, is_challenge
from serpherd_worker.crawl.download import Fetched, UnreadableError
from serpherd_worker.crawl.encoding import decode
from serpherd_worker.crawl.fetcher import (
    AGENT,
    Fetcher,
    ForbiddenError,
    MovedError,
    OffLimitsError,
    OutOfTimeError,
    RobotsUnavailableError,
    web_url,
)
from serpherd_worker.crawl.frontier import Frontier
from serpherd_worker.crawl.page import CrawledPage, absolute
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
    pages_forbidden: int = 0
    pages_left: int = 0
    challenges: int = 0
    cut_short_by: str | None = None
    whole_pages: list[str] = field(default_factory=list)  # read to their end, or known to be gone

    @property
    def truncated(self) -> bool:
        """Whether something may have been missed."""
        return bool(self.cut_short_by or self.pages_failed + self.pages_forbidden + self.pages_left)

    @property
    def is_blocked(self) -> bool:
        return self.challenges >= min(MAX_CHALLENGES, max(self.pages_read, 1))


class GoneError(OffLimitsError):
    def __init__(self, reply: Fetched) -> None:
        super().__init__(f"HTTP {reply.status}")
        self.url = reply.url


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
        self._known: set[str] = set()

    async def crawl(self, starts: Sequence[str], known_pages: Sequence[str] = ()) -> CrawlReport:
        """Begin at the first of `starts` that answers. Raises TaskError if none does."""
        report, self._known = self._report, set(map(page_key, known_pages))
        try:
            async with asyncio.timeout(self._budget.seconds):
                await self._explore(await self._start(starts, known_pages))
        except (TimeoutError, OutOfTimeError):
            report.cut_short_by = "the time ran out"
        finally:
            await self._parser.close()
        if not report.url:
            raise TaskError(f"Could not read {starts[0]} within {self._budget.seconds:.0f} s.")
        return report

    async def _start(self, starts: Sequence[str], known_pages: Sequence[str]) -> Frontier:
        """A first page that is gone is an answer. The rest of the site is still read."""
        causes, report = [], self._report
        for start in starts:
            page = None
            try:
                if (url := web_url(start)) is None:
                    raise OffLimitsError("it is not an HTTP URL")
                report.url = (page := await self._read(url, may_follow=lambda _: True)).url
            except GoneError as error:
                report.url, report.cut_short_by = str(error.url), f"the first page answers {error}"
            except (UnreadableError, OffLimitsError) as error:
                causes.append(f"{start} ({error})")
                if isinstance(error, OffLimitsError):  # the site refused, so do not retry over HTTP
                    break
                continue
            frontier = Frontier(URL(report.url, encoded=True))
            frontier.add(known_pages)
            if page:
                await self._take(page, frontier)
            return frontier
        raise TaskError(f"Could not read {' or '.join(causes)}.")

    async def _explore(self, frontier: Frontier) -> None:
        report = self._report
        robots = await self._fetcher.robots(frontier.start)
        listed = (absolute(str(frontier.start), each) for each in robots.sitemaps)
        await self._read_sitemaps(listed, frontier)
        requests = 1
        while (url := frontier.pop()) and report.challenges < MAX_CHALLENGES:
            if not robots.can_fetch(str(url), AGENT):
                report.pages_forbidden += 1
                await asyncio.sleep(0)  # thousands in a row must not hold up other tasks
                continue
            if requests >= self._budget.pages:
                report.pages_left = len(frontier) + 1
                break
            requests += 1
            try:
                await self._take(await self._read(url, frontier.claim), frontier)
            except ForbiddenError:
                report.pages_forbidden += 1
            except OffLimitsError:
                continue
            except (UnreadableError, CaptchaError):
                report.pages_failed += 1
        if report.challenges >= MAX_CHALLENGES:
            report.cut_short_by = "the site challenged the crawler"
        elif frontier.overflowed:
            report.cut_short_by = "the site has more pages than can be listed"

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
        except MovedError as moved:
            if moved.is_for_good or str(moved.to) in self._report.whole_pages:
                self._report.whole_pages.append(str(url))
            elif page_key(str(url)) in self._known:  # perhaps to a wall, so its links are not lost
                raise UnreadableError(str(moved)) from None
            raise
        page, asked = await self._parse(reply), dict.fromkeys((str(url), str(reply.url)))
        if reply.status in GONE:
            self._report.whole_pages += asked
            raise GoneError(reply)
        if reply.status >= 300:  # a 401 or a 403 is often a block
            raise UnreadableError(f"HTTP {reply.status}")
        if b"<" not in reply.body:
            raise OffLimitsError("it is not an HTML page")
        if reply.cut:
            self._report.cut_short_by = "a page was too large to read whole"
        else:
            self._report.whole_pages += asked
        return page

    async def _parse(self, reply: Fetched) -> CrawledPage:
        """Raises CaptchaError if the reply is a challenge."""
        html = await asyncio.to_thread(decode, reply.body, reply.charset)
        page = await self._parser.parse(str(reply.url), html)
        if not is_challenge(reply.status, reply.headers, html, page):
            return page
        self._report.challenges += MAX_CHALLENGES if reply.status == 429 else 1
        raise CaptchaError(f"{reply.url} answered with a challenge (HTTP {reply.status}).")

    async def _read_sitemaps(self, listed: Iterable[str | None], frontier: Frontier) -> None:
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
        if pending and len(frontier) <= self._budget.pages:
            self._report.cut_short_by = "the site has more sitemaps than are read"


def _urls(texts: Iterable[str | None]) -> list[URL]:
    return [url for text in texts if (url := web_url(text))]
