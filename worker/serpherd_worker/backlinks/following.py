"""Follows a page's links, to learn which of them lead to a target and how that answers."""

import asyncio
import html
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

from protego import Protego
from yarl import URL

from serpherd.models.backlinks import FoundLink, TargetLinks, UnfollowedLink
from serpherd_core.net.backlinks import GONE, is_devalued, is_target
from serpherd_worker.backlinks.candidates import candidates, has_text, looks_of
from serpherd_worker.crawl.download import Fetched, UnreadableError
from serpherd_worker.crawl.fetcher import AGENT, MAX_REDIRECTS, redirect_of, web_url
from serpherd_worker.crawl.page import CrawledPage, PageLink, absolute

HEAD_BYTES = 2048
TRAIL_SECONDS = 20
MOST_FOUND = MOST_FOLLOWED = 10
TOO_MANY = "the page has more such links than are followed"
INSTANT_REFRESH = re.compile(
    r"""<meta[^<>]+content=["']?\s*0\s*[;,]\s*url\s*=\s*['"]?([^'">]+)""", re.IGNORECASE
)


@dataclass
class Trail:
    """The URLs that a link leads through. It ends in a status or in an error."""

    urls: list[str]
    status: int | None = None
    error: str | None = None


@dataclass
class Follower:
    """Only the page's own robots.txt is asked. Elsewhere a link is followed as a visitor would."""

    _get: Callable[[URL, int], Awaitable[Fetched]]
    _site: URL
    _robots: Protego
    _anchors: Collection[str]
    _known: Collection[str]
    _trails: dict[str, Trail] = field(default_factory=dict)

    async def links_to(self, page: CrawledPage, target: str) -> TargetLinks:
        """Redirects are looked into only if no link goes there directly, with the watched text."""
        links, unfollowed = [link for link in page.links if is_target(link.url, target)], []
        others = candidates(page, target, self._anchors, self._known)
        if links:
            is_enough = any(has_text(link, self._anchors) for link in links)
            others = [] if is_enough else [e for e in others if has_text(e, self._anchors)]
        others = [link for link in others if not is_target(link.url, target)]
        for number, link in enumerate(others[: 2 * MOST_FOLLOWED]):
            is_followed = number < MOST_FOLLOWED
            trail = await self._follow(link.url) if is_followed else Trail([], error=TOO_MANY)
            if any(is_target(url, target) for url in trail.urls):
                links += [each for each in page.links if each.url == link.url]
                if not self._anchors or has_text(link, self._anchors):
                    break
            elif trail.error or ((trail.status or 0) >= 400 and trail.status not in GONE):
                looks = looks_of(link, page.url, target)
                is_own = link.url.startswith(f"{self._site}/")
                unfollowed.append(
                    UnfollowedLink(
                        link=link.url,
                        text=(link.text or "".join(link.alts))[:700],
                        reason=trail.error or f"HTTP {trail.status}",
                        looks_like=looks or ("redirector" if is_own else None),
                    )
                )
        links.sort(key=lambda link: (not has_text(link, self._anchors), is_devalued(link.rel)))
        found = [await self._found(link, not n) for n, link in enumerate(links[:MOST_FOUND])]
        return TargetLinks(target=target, found=found, unfollowed=unfollowed)

    async def _found(self, link: PageLink, is_best: bool) -> FoundLink:
        is_watched = is_best or has_text(link, self._anchors) or link.url in self._trails
        trail = await self._follow(link.url) if is_watched else Trail([link.url])
        return FoundLink(
            link=link.url,
            text=link.text[:700],
            alts=[alt[:700] for alt in link.alts[:3]],
            rel=link.rel[:100],
            target_url=trail.urls[-1],
            target_status=trail.status,
            target_error=trail.error,
        )

    async def _follow(self, link: str) -> Trail:
        if link not in self._trails:
            trail = Trail([link])
            try:
                async with asyncio.timeout(TRAIL_SECONDS):
                    await self._walk(trail)
            except (UnreadableError, TimeoutError) as error:
                trail.error = str(error) or "timed out"
            self._trails[link] = trail
        return self._trails[link]

    async def _walk(self, trail: Trail) -> None:
        url = web_url(trail.urls[0])
        while url and len(trail.urls) <= MAX_REDIRECTS:
            if url.origin() == self._site and not self._robots.can_fetch(str(url), AGENT):
                raise UnreadableError("robots.txt forbids it")
            reply = await self._get(url, HEAD_BYTES)
            if not (url := redirect_of(reply) or _refresh_of(reply)):
                trail.status = reply.status
                return
            trail.urls.append(str(url))
        raise UnreadableError("it redirects in a loop" if url else "it is no HTTP URL")


def _refresh_of(reply: Fetched) -> URL | None:
    """Only on a page that is nothing but a redirect."""
    found = not reply.cut and INSTANT_REFRESH.search(reply.body.decode(errors="replace"))
    return web_url(absolute(str(reply.url), html.unescape(found[1]))) if found else None
