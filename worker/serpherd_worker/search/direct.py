"""The engines that the ddgs library scrapes, with nothing to set up.

Its engine classes are used one by one, because `DDGS().text` merges, reorders and swaps engines.
"""

import asyncio
import re
from itertools import count
from typing import Any, ClassVar

import primp
from ddgs.base import BaseSearchEngine
from ddgs.engines import ENGINES
from ddgs.results import ImagesResult, TextResult

from serpherd_worker.crawl.challenge import is_challenge
from serpherd_worker.crawl.page import Page
from serpherd_worker.egress import Egress
from serpherd_worker.protocol import CaptchaError, KeywordTask, Proxy, TaskError
from serpherd_worker.search.backend import Feature, Hit, Pages, Section
from serpherd_worker.search.locales import country_of, duckduckgo_region, language_of
from serpherd_worker.search.youtube import only_videos

# Not all of ddgs's: its Google, when enabled, asks for the pages made for feature phones.
SERVED = ("brave", "duckduckgo", "mojeek", "startpage", "yahoo")
BLOCKS = (202, 403, 418, 429, 999)
NO_RESULTS = re.compile(
    r"no (more )?(results|pages)|(did not|didn['’]t|could not|couldn['’]t) "
    r"(find|match) (any )?(results|documents)|not many great matches",
    re.IGNORECASE,
)


# ddgs decodes the escapes in a link, which turns `a%2Fb` into another link. These keep it.
class _Text(TextResult):
    _normalizers: ClassVar = {}


class _Image(ImagesResult):
    _normalizers: ClassVar = {}


class Browser:
    """Replaces ddgs's client, which may pose as a phone, and hides why a request failed."""

    def __init__(self, task: KeywordTask, proxy: Proxy | None) -> None:
        self.engine = task.engine
        self.last_page = ""
        self.client = primp.Client(
            proxy=proxy.url.replace("socks5://", "socks5h://", 1) if proxy else None,
            timeout=max(1, min(20, task.seconds_left)),
            impersonate="chrome",
            impersonate_os="macos" if task.device_os else "windows",
        )

    def request(self, method: str, url: str, **options: Any) -> Any:
        try:
            reply = self.client.request(method, url, **options)
            self.last_page = reply.text
        except primp.PrimpError as error:
            raise TaskError(f"Could not reach {self.engine}: {type(error).__name__}.") from None
        if reply.status_code in BLOCKS or "/captcha" in reply.url.partition("?")[0]:
            raise CaptchaError(f"{self.engine} blocked the search (HTTP {reply.status_code}).")
        if reply.status_code != 200:
            raise TaskError(f"{self.engine} answered HTTP {reply.status_code}.")
        return reply


class Direct:
    name = "direct"

    async def features(self, task: KeywordTask) -> set[Feature] | None:
        if task.engine not in SERVED or task.engine not in ENGINES["text"]:
            return None
        features: set[Feature] = {"device_os", "search_youtube", *_region(task)[1]}
        return features | {"search_image"} if task.engine in ENGINES["images"] else features

    async def pages(self, task: KeywordTask, section: Section, egress: Egress) -> Pages:
        browser = Browser(task, await egress.proxy())
        scraper = _scraper(task.engine, section, browser)
        query = f"{task.keyword} site:youtube.com" if section == "videos" else task.keyword
        for number in count(1):
            found = await asyncio.to_thread(scraper.search, query, _region(task)[0], page=number)
            hits = [hit for result in found or [] if (hit := _hit(result)).link]
            if not hits:
                _explain_empty(browser, expects_results=number == 1 and section == "organic")
            yield only_videos(hits) if section == "videos" else hits


def _scraper(engine: str, section: Section, browser: Browser) -> BaseSearchEngine[Any]:
    category, result_type = ("images", _Image) if section == "images" else ("text", _Text)
    base = ENGINES[category][engine]
    scraper = type(base.__name__, (base,), {"result_type": result_type})()
    browser.client.headers_update(base.headers_update)
    scraper.http_client = browser
    return scraper  # type: ignore[no-any-return]


def _region(task: KeywordTask) -> tuple[str, set[Feature]]:
    """ddgs's `country-language`, and what of it reaches this engine."""
    if task.engine == "duckduckgo":
        return duckduckgo_region(task)
    passed: dict[str, set[Feature]] = {"mojeek": {"country", "language"}, "startpage": {"country"}}
    region = f"{country_of(task) or 'us'}-{language_of(task) or 'en'}"
    return region, passed.get(task.engine, set())


def _hit(result: TextResult | ImagesResult) -> Hit:
    if isinstance(result, ImagesResult):
        return Hit(result.title or "", result.url or "", image=result.image)
    return Hit(result.title, result.href, result.body)


def _explain_empty(browser: Browser, expects_results: bool) -> None:
    """A page without results is an answer only if it says so; it may be a wall, or a redesign."""
    page = Page("https://engine.invalid/", browser.last_page)
    if is_challenge(200, {}, browser.last_page, page):
        raise CaptchaError(f"{browser.engine} asked for a captcha.")
    if expects_results and not NO_RESULTS.search(page.text()):
        raise TaskError(
            f"Could not read {browser.engine}'s page. A newer ddgs may know its layout."
        )
