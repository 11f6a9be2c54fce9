"""SerpApi's replies, turned into result pages."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel

from serpherd.models import (
    Ad,
    AiOverview,
    FeaturedSnippet,
    Features,
    Hit,
    Link,
    Place,
    Question,
    RelatedSearch,
    Story,
)
from serpherd_worker.search.backend import Section
from serpherd_worker.serp.page import ResultPage, features_of, present

T = TypeVar("T")
Entry = dict[str, Any]
NO_RESULTS = "returned any results"


class _Item(BaseModel):
    title: str | None = None
    link: str | None = None
    displayed_link: str | None = None
    snippet: str | None = None
    description: str | None = None
    original: str | None = None
    source: object = None
    sitelinks: object = None

    def hit(self, section: Section) -> Hit:
        if section == "images":
            # For Bing, `link` is its own viewer, and `source` the page that shows the image.
            page = str(self.source) if str(self.source).startswith("http") else self.link
            return Hit(title=self.title, link=page, image=self.original)
        groups = self.sitelinks.values() if isinstance(self.sitelinks, dict) else [self.sitelinks]
        return Hit(
            title=self.title,
            link=self.link,
            snippet=self.snippet or self.description,
            sitelinks=[link for group in groups for link in _each(_link, group)],
            displayed_link=self.displayed_link,
        )


class _Pagination(BaseModel):
    current: int = 0
    next: str = ""
    other_pages: dict[int, str] = {}

    def next_query(self) -> dict[str, str]:
        """`next` is sometimes missing though the following page is listed."""
        link = self.next or self.other_pages.get(self.current + 1, "")
        return dict(parse_qsl(urlsplit(link).query))


class SerpApiReply(BaseModel, extra="allow"):
    """The features are read from the extra fields, whose shapes vary from search to search."""

    search_metadata: dict[str, object] | None = None
    error: str | None = None
    organic_results: list[_Item] = []
    images_results: list[_Item] = []
    video_results: list[_Item] = []
    serpapi_pagination: _Pagination = _Pagination()

    @property
    def says_no_results(self) -> bool:
        return NO_RESULTS in (self.error or "")

    def page(self, section: Section) -> ResultPage:
        items = {
            "organic": self.organic_results,
            "images": self.images_results,
            "videos": self.video_results,
        }[section]
        return ResultPage([item.hit(section) for item in items], _features(self.model_extra or {}))


def _each(read: Callable[[Entry], T], listed: object) -> list[T]:
    """Reads each entry. One in an unknown shape is left out, so that the task still succeeds."""
    found = []
    entries: list[Any] = listed if isinstance(listed, list) else [listed] if listed else []
    for entry in entries:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            found.append(read(entry))
    return found


def _features(reply: Entry) -> Features:
    local = reply.get("local_results")
    return features_of(
        ads=_each(_ad, reply.get("ads")),
        ai_overview=next(iter(_each(_ai_overview, reply.get("ai_overview"))), None),
        featured_snippet=next(iter(_each(_featured_snippet, reply.get("answer_box"))), None),
        people_also_ask=_each(_question, reply.get("related_questions")),
        local_pack=_each(_place, local.get("places") if isinstance(local, dict) else local),
        top_stories=_each(_story, reply.get("top_stories")),
        related_searches=_each(
            lambda e: RelatedSearch(query=e["query"]), reply.get("related_searches")
        ),
    )


def _copied(entry: Entry, *names: str) -> Entry:
    return present(**{name: entry.get(name) for name in names})


def _link(entry: Entry) -> Link:
    return Link(title=entry.get("title"), link=entry["link"])


def _ad(entry: Entry) -> Ad:
    block = entry.get("block_position")
    more = present(snippet=entry.get("description"), block=block in ("top", "bottom") and block)
    return Ad.model_validate({"title": entry["title"], "link": entry.get("link"), **more})


def _ai_overview(entry: Entry) -> AiOverview:
    """With only a `page_token`, the text would cost another search, and is left empty."""
    blocks = [] if "page_token" in entry else entry["text_blocks"]
    return AiOverview(text=" ".join(_texts(blocks)), sources=_each(_link, entry.get("references")))


def _texts(blocks: list[Entry]) -> Iterator[str]:
    for block in blocks:
        yield from filter(None, (block.get("title"), block.get("snippet")))
        yield from _texts(block.get("list") or block.get("text_blocks") or [])


def _featured_snippet(entry: Entry) -> FeaturedSnippet:
    """An answer box without a `link`, such as a calculator, is no featured snippet."""
    words = entry.get("snippet") or entry.get("answer") or " ".join(entry.get("list", ()))
    return FeaturedSnippet(title=entry["title"], link=entry["link"], snippet=words)


def _question(entry: Entry) -> Question:
    return Question.model_validate(_copied(entry, "question", "title", "link", "snippet"))


def _place(entry: Entry) -> Place:
    website = (entry.get("links") or {}).get("website") or entry.get("website")
    details = " · ".join(map(str, _copied(entry, "type", "address", "phone").values()))
    more = _copied(entry, "rating", "reviews") | present(details=details)
    return Place.model_validate({"title": entry["title"], "link": website, **more})


def _story(entry: Entry) -> Story:
    return Story.model_validate(_copied(entry, "title", "link", "source", "date"))
