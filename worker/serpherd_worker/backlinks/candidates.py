"""Which of a page's links may redirect to a target, and so are worth a request."""

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote, urlsplit

from serpherd_core.net.backlinks import fold
from serpherd_core.net.links import host_and_path, points_to
from serpherd_worker.crawl.page import PageLink

MOST_CANDIDATES = 10
REDIRECTOR = re.compile(
    r"/(go|goto|out|outgoing|r|l|re?dir|redirect|recommends?|refer|link|visit|click|track|away"
    r"|aff|ext|url|jump)(\.\w+)?(/|$)",
    re.IGNORECASE,
)
SHORT_LINK = re.compile(r"/[\w-]{1,16}")
# It holds the page's address or the target's, but to pass it on, and not to go there.
SHARING = re.compile(r"/(sharer?|sharearticle|intent|submit|pin/create)\b", re.IGNORECASE)


def has_text(link: PageLink, anchors: Collection[str]) -> bool:
    return any(fold(text) in anchors for text in (link.text, *link.alts))


def is_likely(link: PageLink, target: str, anchors: Collection[str]) -> bool:
    """It names the target's site, or has the text that is watched."""
    host = host_and_path(target)[0]
    is_named = host in unquote(unquote(link.url)).partition("://")[2].partition("/")[2].lower()
    return is_named or host in link.text.lower() or has_text(link, anchors)


def candidates(
    page: str, links: Iterable[PageLink], target: str, anchors: Collection[str]
) -> list[PageLink]:
    """The likeliest first. Any other link is taken to lead where it says."""
    ranks, own = dict[str, tuple[int, PageLink]](), urlsplit(page).netloc
    for link in links:
        parts = urlsplit(link.url)
        if parts.scheme not in ("http", "https") or SHARING.match(parts.path):
            continue
        is_outside = parts.netloc != own
        signs = (
            is_likely(link, target, anchors),
            is_outside and points_to(link.url, host_and_path(target)[0]),  # an older address
            bool(REDIRECTOR.match(parts.path)),
            is_outside and bool(SHORT_LINK.fullmatch(parts.path)),
        )
        if any(signs):
            rank = signs.index(True), link
            ranks[link.url] = min(ranks.get(link.url, rank), rank, key=lambda each: each[0])
    return [link for _, link in sorted(ranks.values(), key=lambda each: each[0])][:MOST_CANDIDATES]
