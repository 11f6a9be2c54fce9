"""What a reader sees on an HTML page: its text, links and images.

parser.py runs this file as a program. It imports nothing of ours, so that it starts quickly.
"""

import json
import re
import resource
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass

from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_URL_CHARACTERS = 4096
MAX_ELEMENT_CHARACTERS = 1000
MAX_LINK_CHARACTERS = 2000
MAX_MEMORY_BYTES = 1024**3
LINK_SCHEMES = ("http:", "https:", "ftp:", "mailto:", "tel:")
INVISIBLE_TAGS = frozenset({"script", "style", "template", "title", "desc"})
BLOCKS = frozenset(
    {
        *("address", "article", "aside", "blockquote", "br", "dd", "div", "dl", "dt"),
        *("figcaption", "figure", "footer", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr"),
        *("li", "main", "nav", "ol", "option", "p", "pre", "section", "td", "th", "tr", "ul"),
    }
)
REFRESH = re.compile(r"""url\s*=\s*['"]?([^'"]+)""", re.IGNORECASE)
# A site that gives each visitor a new one would seem to have pages without end.
SESSION = r"(?:jsessionid|phpsessid|aspsessionid\w*|oscsid|zenid|sess(?:ion)?_?id(?==[\w-]{16}))"
SESSION_ID = re.compile(
    rf";{SESSION}=[^&;/?#]*|(?<=[?&]){SESSION}=[^&#]*&|[?&]{SESSION}=[^&#]*(?=#|$)", re.IGNORECASE
)
ROBOTS_TAGS = 'meta[name="robots" i], meta[name="googlebot" i]'


@dataclass(frozen=True)
class PageLink:
    url: str
    text: str
    alts: list[str]
    rel: str
    element: str


@dataclass(frozen=True)
class CrawledPage:
    url: str
    title: str
    text: str
    links: list[PageLink]
    images: dict[str, str]  # the `alt` text of each, by its URL
    onward: list[str]  # where else a visitor is led: frames and a `<meta>` refresh
    refresh: str | None  # where a `<meta>` refresh leads
    robots: list[str]  # the content of each `<meta>` for robots
    canonical: str | None
    has_scripts: bool


def read_page(url: str, html: str, text_characters: int = MAX_LINK_CHARACTERS) -> CrawledPage:
    tree = LexborHTMLParser(html)
    base_tag, title = tree.css_first("base[href]"), tree.css_first("title")
    base = (base_tag and absolute(url, _attribute(base_tag, "href"))) or url

    def resolved(hrefs: list[str]) -> list[str]:
        return [found for href in hrefs if (found := absolute(base, href))]

    def values(selector: str, name: str) -> list[str]:
        return [_attribute(node, name) for node in tree.css(selector)]

    refreshes = values('meta[http-equiv="refresh" i]', "content")
    refreshed = resolved([href for each in refreshes for href in REFRESH.findall(each)])
    canonicals = resolved(values('link[rel~="canonical" i][href]', "href"))
    return CrawledPage(
        url=url,
        title=_single_spaced(title.text())[:MAX_LINK_CHARACTERS] if title else "",
        text=visible_text(tree.body, text_characters) if tree.body else "",
        links=[link for node in tree.css("a[href], area[href]") if (link := _link(base, node))],
        images={
            source: _attribute(node, "alt")
            for node in tree.css("img[src][alt]")
            if (source := absolute(base, _attribute(node, "src")))
        },
        onward=resolved(values("frame[src], iframe[src]", "src")) + refreshed,
        refresh=next(iter(refreshed), None),
        robots=values(ROBOTS_TAGS, "content"),
        canonical=next(iter(canonicals), None),
        has_scripts=bool(tree.css_first('script:not([type*="json" i])')),
    )


def _link(base: str, node: LexborNode) -> PageLink | None:
    url = absolute(base, node.attributes.get("href") or "")
    if url is None:
        return None
    return PageLink(
        url=url,
        text=visible_text(node, MAX_LINK_CHARACTERS),
        alts=[_attribute(image, "alt") for image in node.css("img[alt], area[alt]")],
        rel=_attribute(node, "rel").lower(),
        element=(node.html or "")[:MAX_ELEMENT_CHARACTERS],
    )


def absolute(base: str, href: str) -> str | None:
    """Resolve `href` as a browser would. None if it leads to no document, as `javascript:`."""
    try:
        url = join_url(base, href)
    except ValueError:
        return None
    is_link = url.startswith(LINK_SCHEMES) and len(url) <= MAX_URL_CHARACTERS
    return SESSION_ID.sub("", url) if is_link else None


def visible_text(root: LexborNode, limit: int) -> str:
    """Inline tags join their text, as in `<b>re</b>d`; blocks and line breaks part it."""
    parts: list[str] = []
    pending: list[LexborNode | None] = [root]
    length = 0
    while pending and length < limit:
        node = pending.pop()
        if node is None:  # the end of a block
            parts.append(" ")
        elif node.is_text_node:
            parts.append(node.text_content or "")
            length += len(_single_spaced(parts[-1]))
        elif node.is_element_node and node.tag not in INVISIBLE_TAGS:
            if node.tag in BLOCKS:
                parts.append(" ")
                pending.append(None)
            pending += reversed(list(node.iter(include_text=True)))
    return _single_spaced("".join(parts))[:limit]


def _attribute(node: LexborNode, name: str) -> str:
    return _single_spaced(node.attributes.get(name) or "")


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _serve() -> None:
    """Answer each line of JSON on standard input with a page. Passing a limit ends the process."""
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    for line in sys.stdin.buffer:
        seconds, *arguments = json.loads(line)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        answer = json.dumps(read_page(*arguments), default=vars)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(answer, flush=True)


if __name__ == "__main__":
    _serve()
