"""One page of the browser: loads a URL, gets past the checks that a person would, and reads it."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import urljoin

from patchright.async_api import BrowserContext, CDPSession, Error, Page, Request, Response

from serpherd_core.net.addresses import Network
from serpherd_core.net.redirects import unwrap
from serpherd_worker.browser.devices import Device
from serpherd_worker.browser.relay import Relay
from serpherd_worker.protocol import CaptchaError, TaskError
from serpherd_worker.serp.page import (
    ConsentWallError,
    ResultPage,
    ScriptWallError,
    UnreadablePageError,
)
from serpherd_worker.serp.readers import Reader
from serpherd_worker.serp.walls import CONSENT_BUTTONS

LOAD_SECONDS = 45  # for a page, with all its checks
SCRIPT_SECONDS = 10  # for a loaded page's scripts to bring results
OVERVIEW_SECONDS = 4  # for an AI overview that is being written
QUIET_SECONDS = 2.5  # without a change, after which a page is taken to be complete
POLL_SECONDS = 0.2
LINK_SECONDS = 10
LINKS_AT_ONCE = 4
BLOCKED = (403, 429)
SKIPPED_RESOURCES = ("Image", "Font", "Media", "Ping")
GOTO = re.compile(r"(https?://[^/]+)?(/goto\?.*)")
# The page's HTML, once all of it has arrived.
SNAPSHOT = "document.readyState == 'loading' ? null : document.documentElement.outerHTML"
# One thread for all pages, since each thread would keep the memory of its largest page.
READING = ThreadPoolExecutor(1, "reader")


@dataclass(frozen=True)
class Destination:
    name: str  # the engine's
    hosts: re.Pattern[str]  # each `host:port` that the page may reach
    languages: str  # for Accept-Language
    allowed: Sequence[Network] | None = None  # for hosts that a user chose


class Tab:
    def __init__(self, page: Page, cdp: CDPSession, relay: Relay, name: str) -> None:
        self.html = ""  # as it was last read
        self._page, self._cdp, self._relay, self._name = page, cdp, relay, name
        self._counted = relay.bytes_used
        self._status = 200
        self._loading: set[Request] = set()
        self._failure: str | None = None
        self._targets: dict[str, tuple[int, str]] = {}  # status and `Location` of /goto links

    @classmethod
    async def open(
        cls, context: BrowserContext, relay: Relay, device: Device, destination: Destination
    ) -> Self:
        relay.hosts, relay.allowed, relay.failure = destination.hosts, destination.allowed, None
        page = await context.new_page()
        cdp = await context.new_cdp_session(page)
        tab = cls(page, cdp, relay, destination.name)
        page.on("request", lambda request: tab._loading.add(request))
        page.on("requestfinished", lambda request: tab._loading.discard(request))
        page.on("response", tab._note_response)
        page.on("requestfailed", tab._note_failure)
        cdp.on("Fetch.requestPaused", tab._intercept)
        assert context.browser
        override = device.override(context.browser.version, destination.languages)
        await cdp.send("Emulation.setUserAgentOverride", override)
        # Not `page.route`, which would turn the cache of scripts off.
        patterns = [{"resourceType": kind} for kind in SKIPPED_RESOURCES]
        patterns.append({"urlPattern": "*/favicon.ico"})
        patterns.append({"urlPattern": "*/goto?*", "requestStage": "Response"})
        await cdp.send("Fetch.enable", {"patterns": patterns})
        return tab

    async def close(self) -> None:
        await self._page.close()
        self._relay.hosts = None

    async def load(self, url: str, read: Reader) -> ResultPage:
        """Raises TaskError, or CaptchaError for a wall that stays."""
        self._status, self._failure = 200, None
        async with self._load_timeout():
            await self._go_to(url)
            page = await self._settle(read)
            await self._resolve_links(page)
        return self._with_bytes(page)

    async def watch(self, url: str) -> AsyncIterator[tuple[str, str]]:
        """Load any page. Gives its URL and HTML each time they change, until it has come to rest.

        It is scrolled down, since comments and footers often load only then.
        """
        await self._go_to(url)
        changed_at = began = time.monotonic()
        while True:
            html, now = await self._snapshot(), time.monotonic()
            if html and html != self.html:
                self._raise_for_status()
                self.html, changed_at = html, now
                yield self._page.url, html
                with suppress(Error):  # the page may be on its way elsewhere
                    await self._page.evaluate("scrollTo(0, document.body.scrollHeight)")
            is_quiet = now - changed_at > QUIET_SECONDS and not self._loading
            if html and (is_quiet or now - began > 2 * SCRIPT_SECONDS):
                return
            if now - began > LOAD_SECONDS:
                raise TaskError(f"The browser did not load {self._name} in {LOAD_SECONDS} s.")
            await asyncio.sleep(POLL_SECONDS)

    async def scroll(self, read: Reader, known: int) -> ResultPage:
        """Scroll down until the page has more than `known` results, or the wait runs out."""
        async with self._load_timeout():
            give_up_at = time.monotonic() + OVERVIEW_SECONDS
            while True:
                await self._page.evaluate("scrollTo(0, document.body.scrollHeight)")
                await asyncio.sleep(2 * POLL_SECONDS)
                page = await self._settle(read)
                if len(page.hits) > known or time.monotonic() > give_up_at:
                    return self._with_bytes(page)

    async def post(self, path: str, body: object, read: Reader) -> ResultPage:
        """Reads the reply to a JSON request that the page makes to its own site."""
        script = """async ([path, body]) => {
            const headers = {"Content-Type": "application/json"};
            const reply = await fetch(path, {method: "POST", headers, body: JSON.stringify(body)});
            return [reply.status, await reply.text()];
        }"""
        async with self._load_timeout():
            self._status, self.html = await self._page.evaluate(script, [path, body])
        self._raise_for_status()
        return self._with_bytes(
            await asyncio.get_running_loop().run_in_executor(READING, read, self.html)
        )

    @asynccontextmanager
    async def _load_timeout(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                yield
        except TimeoutError:
            raise TaskError(f"{self._name}'s page did not load in {LOAD_SECONDS} s.") from None

    async def _go_to(self, url: str) -> None:
        try:
            await self._page.goto(url, wait_until="commit", timeout=0)
        except Error as error:
            if not (found := re.search(r"net::\w+", error.message)):
                raise
            self._failure = found[0]

    async def _settle(self, read: Reader) -> ResultPage:
        """Reads the page again and again, until it shows results or the wait runs out."""
        loaded_at, has_consented = None, False
        while True:
            if html := await self._snapshot():
                self.html, loaded_at = html, loaded_at or time.monotonic()
                waited = time.monotonic() - loaded_at
                try:
                    page = await asyncio.get_running_loop().run_in_executor(READING, read, html)
                    overview = page.features.ai_overview
                    if not overview or overview.text or waited > OVERVIEW_SECONDS:
                        return page
                except ConsentWallError:
                    if waited > SCRIPT_SECONDS:
                        raise
                    has_consented = has_consented or await self._answer_consent()
                except (ScriptWallError, UnreadablePageError):
                    if waited > SCRIPT_SECONDS or "<script" not in html or self._status >= 404:
                        self._raise_for_status()
                        raise
            await asyncio.sleep(POLL_SECONDS)

    async def _snapshot(self) -> str | None:
        """None while a document is loading."""
        html = None
        try:
            if not self._failure:
                html = await self._page.evaluate(SNAPSHOT)
        except Error as error:
            if "context was destroyed" not in error.message:  # which is a navigation
                raise
        if self._failure:  # also a download that broke off, which would read as a short list
            self._raise_for_status()
            raise TaskError(f"Could not load {self._name}: {self._relay.failure or self._failure}.")
        return html

    async def _answer_consent(self) -> bool:
        for selector in CONSENT_BUTTONS:
            with suppress(Error):  # the page may be on its way out already
                if button := await self._page.query_selector(selector):
                    await button.evaluate("button => button.click()")
                    return True
        return False

    def _raise_for_status(self) -> None:
        if self._status in BLOCKED:
            raise CaptchaError(f"{self._name} blocked the search (HTTP {self._status}).")
        if self._status >= 400:
            who = "the proxy" if self._status in (401, 407) else self._name
            raise TaskError(f"Could not load {self._name}: {who} answered HTTP {self._status}.")

    async def _resolve_links(self, page: ResultPage) -> None:
        """Asks Google where each `/goto` link leads. The target is not visited, nor is any ad."""
        room = asyncio.Semaphore(LINKS_AT_ONCE)

        async def ask(url: str) -> None:
            script = "url => fetch(url).then(() => {}, () => {})"
            async with room:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._page.evaluate(script, url), LINK_SECONDS)

        hidden = [
            (each, urljoin(self._page.url, found[2]))
            for each in page.links()
            if (found := GOTO.fullmatch(each.link or "")) and not unwrap(each.link or "")
        ]
        await asyncio.gather(*map(ask, {url for _, url in hidden}))
        for each, url in hidden:
            status, location = self._targets.get(url, (0, ""))
            if status == 429 or re.match(r"(https?://www\.google\.[a-z.]+)?/sorry/", location):
                raise CaptchaError(f"{self._name} asked for a captcha.")
            each.link = location or None

    async def _intercept(self, event: dict[str, Any]) -> None:
        """Abort a paused request: an unwanted resource, or a `/goto` whose redirect is known."""
        headers = {each["name"].lower(): each["value"] for each in event.get("responseHeaders", ())}
        if status := event.get("responseStatusCode"):
            self._targets[event["request"]["url"]] = status, headers.get("location", "")
        with suppress(Error):
            ending = {"requestId": event["requestId"], "errorReason": "Aborted"}
            await self._cdp.send("Fetch.failRequest", ending)

    def _is_the_document(self, request: Request) -> bool:
        return request.is_navigation_request() and request.frame == self._page.main_frame

    def _note_response(self, response: Response) -> None:
        if self._is_the_document(response.request):
            self._status = response.status

    def _note_failure(self, request: Request) -> None:
        self._loading.discard(request)
        # A request is aborted when the page moves on to another.
        if self._is_the_document(request) and request.failure != "net::ERR_ABORTED":
            self._failure = request.failure

    def _with_bytes(self, page: ResultPage) -> ResultPage:
        before, self._counted = self._counted, self._relay.bytes_used
        return replace(page, bytes_used=self._counted - before)
