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
from ddgs.results import TextResult
from pydantic import BaseModel

from serpherd_worker.crawl.challenge import is_challenge
from serpherd_worker.crawl.page import read_page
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


class _Text(TextResult):
    """ddgs decodes the escapes in a link, which turns `a%2Fb` into another link. This keeps it."""

    _normalizers: ClassVar = {}


class _Image(BaseModel):
    title: str = ""
    url: str = ""
    image: str = ""


class _Images(BaseModel):
    """DuckDuckGo's reply, read here for the same reason."""

    results: list[_Image] = []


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
        if task.engine == "duckduckgo" and task.engine in ENGINES["images"]:
            features.add("search_image")
        return features

    async def pages(self, task: KeywordTask, section: Section, egress: Egress) -> Pages:
        browser = Browser(task, await egress.proxy())
        scraper = _scraper(task.engine, section, browser)
        query = f"{task.keyword} site:youtube.com" if section == "videos" else task.keyword
        for number in count(1):
            found = await asyncio.to_thread(scraper.search, query, _region(task)[0], page=number)
            if section == "images":
                images = _Images.model_validate_json(browser.last_page).results
                hits = [Hit(one.title, one.url, image=one.image) for one in images]
            else:
                hits = [Hit(one.title, one.href, one.body) for one in found or [] if one.href]
            if not hits:
                _explain_empty(browser, expects_results=number == 1 and section == "organic")
            yield only_videos(hits) if section == "videos" else hits


def _scraper(engine: str, section: Section, browser: Browser) -> BaseSearchEngine[Any]:
    base = ENGINES["images" if section == "images" else "text"][engine]
    scraper = type(base.__name__, (base,), {"result_type": _Text})()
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


def _explain_empty(browser: Browser, expects_results: bool) -> None:
    """A page without results is an answer only if it says so; it may be a wall, or a redesign."""
    page = read_page("https://engine.invalid/", browser.last_page, 20_000)
    if is_challenge(200, {}, browser.last_page, page):
        raise CaptchaError(f"{browser.engine} asked for a captcha.")
    if expects_results and not NO_RESULTS.search(page.text):
        raise TaskError(
            f"Could not read {browser.engine}'s page. A newer ddgs may know its layout."
        )
