"""Google, Bing and YouTube, searched in a real browser."""

import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import count
from urllib.parse import urlencode

from yarl import URL

from serpherd_core.net.redirects import GOOGLE, unwrap
from serpherd_worker.browser.devices import DEVICES
from serpherd_worker.browser.pool import BrowserPool, Visitor
from serpherd_worker.browser.tab import Destination, Tab
from serpherd_worker.egress import Egress
from serpherd_worker.protocol import KeywordTask, TaskError
from serpherd_worker.search import locales
from serpherd_worker.search.backend import Feature, Pages, Preference, Section, Support
from serpherd_worker.search.engine_sites import EngineSites
from serpherd_worker.search.unreadable_pages import UnreadablePages
from serpherd_worker.serp import bing, google, google_images, youtube
from serpherd_worker.serp.page import UnreadablePageError, present

PAGE_SIZE = 10  # results, by which both engines count their offsets
BING_IMAGES = 35


def _url(base: str, path: str, **query: object) -> str:
    fields = {name: value for name, value in query.items() if value}
    return f"{base}{path}?{urlencode(fields)}"


async def _google(tab: Tab, base: str, task: KeywordTask, section: Section) -> Pages:
    query = {
        "q": task.keyword,
        "hl": locales.google_language(task),
        "gl": locales.google_country(task),
        "uule": locales.google_place(task.geo_location),
        "pws": "0",  # no personal results from the cookies of earlier searches
    }
    if section == "images":
        yield (page := await tab.load(_url(base, "/search", **query, udm=2), google_images.read))
        while True:
            yield (page := await tab.scroll(google_images.read, len(page.hits)))
    for start in count(0, PAGE_SIZE):
        yield (page := await tab.load(_url(base, "/search", **query, start=start), google.read))
        if not page.has_next and len(page.hits) < PAGE_SIZE:
            return


async def _bing(tab: Tab, base: str, task: KeywordTask, section: Section) -> Pages:
    query = {
        "q": task.keyword,
        "mkt": locales.bing_market(task),
        "setlang": task.language,
        "cc": locales.bing_country(task),
    }
    if section == "images":
        for first in count(1, BING_IMAGES):
            url = _url(base, "/images/search", **query, first=first, count=BING_IMAGES)
            yield await tab.load(url, bing.read_images)
    seen: set[str | None] = set()
    for offset in count(0, PAGE_SIZE):
        url = _url(base, "/search", **query, first=offset and offset + 1)
        page = await tab.load(url, bing.read)
        if not bing.is_for_keyword(page, task.keyword):
            raise TaskError("Bing answered with the results of another search.")
        links = {unwrap(hit.link or "") for hit in page.hits}
        # It sometimes gives an earlier page again, in place of the one that was asked for.
        yield replace(page, is_cut_short=bool(links) and links <= seen)
        seen |= links
        if not page.has_next and len(page.hits) < PAGE_SIZE:
            return


async def _youtube(tab: Tab, base: str, task: KeywordTask, section: Section) -> Pages:
    locale = {"hl": locales.google_language(task), "gl": task.country and task.country.upper()}
    page = await tab.load(_url(base, "/results", search_query=task.keyword, **locale), youtube.read)
    client = youtube.client_of(tab.html) | present(**locale)
    yield page
    while page.has_next:
        request = {"context": {"client": client}, **page.next_request}
        yield (page := await tab.post(f"{base}/youtubei/v1/search", request, youtube.read))


@dataclass(frozen=True)
class BrowserEngine:
    name: str
    url: str
    domains: str  # a pattern for the domains that its pages need
    search: Callable[[Tab, str, KeywordTask, Section], Pages]


ENGINES = {
    "google": BrowserEngine("Google", "https://www.google.com", rf"{GOOGLE}|gstatic\.com", _google),
    "bing": BrowserEngine("Bing", "https://www.bing.com", r"bing\.com", _bing),
    "youtube": BrowserEngine("YouTube", "https://www.youtube.com", r"youtube\.com", _youtube),
}


class BrowserSearch:
    name = "browser"

    def __init__(self, pool: BrowserPool, sites: EngineSites, unread: UnreadablePages) -> None:
        self._pool, self._sites, self._unread = pool, sites, unread

    def is_missing_for(self, task: KeywordTask) -> bool:
        """Whether installing a browser would let it search the task's engine."""
        return self._serves(task.engine) and not self._pool.is_installed

    async def support(self, task: KeywordTask) -> Support | None:
        if not (self._serves(task.engine) and self._pool.is_installed):
            return None
        features: set[Feature] = {"search_youtube"} if self._serves("youtube") else set()
        if task.engine == "bing":
            features |= locales.hints(task.language, locales.bing_country(task))
        else:
            features |= locales.hints(locales.google_language(task), locales.google_country(task))
        if task.engine != "youtube":
            features |= {"device", "device_os", "search_image"}
        if task.engine == "google":
            features.add("geo_location")
        return Support(features, Preference.FALLBACK)

    async def pages(self, task: KeywordTask, section: Section, egress: Egress) -> Pages:
        name = "youtube" if section == "videos" else task.engine
        engine, own_url = ENGINES[name], self._sites.urls.get(name)
        # YouTube's site for phones is another program, with the same results.
        device = DEVICES["desktop" if name == "youtube" else task.device, task.device_os]
        visitor = Visitor(await egress.proxy(), device)
        destination = Destination(engine.name, _hosts(engine, own_url), _languages(task))
        async with (
            self._pool.tab(visitor, destination) as tab,
            aclosing(engine.search(tab, own_url or engine.url, task, section)) as pages,
        ):
            try:
                async for page in pages:
                    yield page
            except UnreadablePageError as error:
                raise await self._unread.keep(name, tab.html, error) from None

    def _serves(self, engine: str) -> bool:
        return engine in ENGINES and self._sites.allows(engine)


def _hosts(engine: BrowserEngine, own_url: str | None) -> re.Pattern[str]:
    """With --engine-url, the browser reaches that address and no other."""
    if own_url:
        return re.compile(re.escape(f"{URL(own_url).raw_host}:{URL(own_url).port}"))
    return re.compile(rf"([\w-]+\.)*({engine.domains}):443")


def _languages(task: KeywordTask) -> str:
    tag = task.language or "en-US"
    return ",".join(dict.fromkeys([tag, tag.partition("-")[0]]))
