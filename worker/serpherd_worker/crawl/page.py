"""What a reader sees on an HTML page: its text, links and images."""

import re
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_URL_CHARACTERS = 4096
MAX_ELEMENT_CHARACTERS = 1000
LINK_SCHEMES = ("http", "https", "ftp", "mailto", "tel")
UNSEEN = frozenset({"script", "style", "template", "title", "desc"})
BLOCKS = frozenset(
    {
        *("address", "article", "aside", "blockquote", "br", "dd", "div", "dl", "dt"),
        *("figcaption", "figure", "footer", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr"),
        *("li", "main", "nav", "ol", "option", "p", "pre", "section", "td", "th", "tr", "ul"),
    }
)
REFRESH = re.compile(r"""url\s*=\s*['"]?([^'"]+)""", re.IGNORECASE)


@dataclass(frozen=True)
class Link:
    url: str
    text: str
    alts: tuple[str, ...]
    rel: str
    element: str


class Page:
    def __init__(self, url: str, html: str) -> None:
        self.url = url
        self._tree = LexborHTMLParser(html)
        base = self._tree.css_first("base[href]")
        self._base = (base and absolute(url, _attribute(base, "href"))) or url
        title = self._tree.css_first("title")
        self.title = " ".join(title.text().split()) if title else ""
        nodes = self._tree.css("a[href], area[href]")
        self.links = [link for node in nodes if (link := self._link(node))]

    def text(self) -> str:
        return visible_text(self._tree.body) if self._tree.body else ""

    def images(self) -> dict[str, str]:
        """The `alt` text of each image, by its URL."""
        return {
            url: _attribute(node, "alt")
            for node in self._tree.css("img[src][alt]")
            if (url := absolute(self._base, _attribute(node, "src")))
        }

    def leads_to(self) -> list[str]:
        """Where a visitor can go from here: links, frames and a `<meta>` refresh."""
        others = [_attribute(node, "src") for node in self._tree.css("frame[src], iframe[src]")]
        for node in self._tree.css('meta[http-equiv="refresh" i]'):
            others += REFRESH.findall(_attribute(node, "content"))
        found = (absolute(self._base, other) for other in others)
        return [*filter(None, found), *(link.url for link in self.links)]

    def _link(self, node: LexborNode) -> Link | None:
        url = absolute(self._base, node.attributes.get("href") or "")
        if url is None:
            return None
        return Link(
            url=url,
            text=visible_text(node),
            alts=tuple(_attribute(image, "alt") for image in node.css("img[alt], area[alt]")),
            rel=_attribute(node, "rel").lower(),
            element=(node.html or "")[:MAX_ELEMENT_CHARACTERS],
        )


def absolute(base: str, href: str) -> str | None:
    """None for what is no link to a document, such as `javascript:`."""
    try:
        url = urljoin(base, re.sub(r"[\t\r\n]", "", href.strip()))
        is_link = urlsplit(url).scheme in LINK_SCHEMES
    except ValueError:
        return None
    return url if is_link and len(url) <= MAX_URL_CHARACTERS else None


def visible_text(root: LexborNode) -> str:
    """Inline tags join their text, as in `<b>re</b>d`; blocks and line breaks part it."""
    parts: list[str] = []
    pending: list[LexborNode | None] = [root]
    while pending:
        node = pending.pop()
        if node is None:  # the end of a block
            parts.append(" ")
        elif node.is_text_node:
            parts.append(node.text_content or "")
        elif node.is_element_node and node.tag not in UNSEEN:
            if node.tag in BLOCKS:
                parts.append(" ")
                pending.append(None)
            pending += reversed(list(node.iter(include_text=True)))
    return " ".join("".join(parts).split())


def _attribute(node: LexborNode, name: str) -> str:
    return " ".join((node.attributes.get(name) or "").split())
