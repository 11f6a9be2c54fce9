"""Keyword search: page through one back end until there are enough distinct results."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_plus

from serpherd_worker.egress import Egress
from serpherd_worker.protocol import KeywordTask, Result, Status, TaskError
from serpherd_worker.search.backend import Backend, Hit, Pages, Section
from serpherd_worker.search.choice import choose, no_engine, no_features

MAX_PAGES = 40
# Where a person can see the same search. A back end's own URL may be private, or hold a key.
RESULT_PAGES = {
    "baidu": "https://www.baidu.com/s?wd=",
    "bing": "https://www.bing.com/search?q=",
    "brave": "https://search.brave.com/search?q=",
    "duckduckgo": "https://duckduckgo.com/?q=",
    "ecosia": "https://www.ecosia.org/search?q=",
    "google": "https://www.google.com/search?q=",
    "mojeek": "https://www.mojeek.com/search?q=",
    "naver": "https://search.naver.com/search.naver?query=",
    "startpage": "https://www.startpage.com/sp/search?query=",
    "yahoo": "https://search.yahoo.com/search?p=",
    "yandex": "https://yandex.com/search/?text=",
}


@dataclass(frozen=True)
class KeywordSearch:
    backends: Sequence[Backend]
    best_effort: bool = False

    async def refusal(self, task: KeywordTask) -> str | None:
        choice = await choose(task, self.backends)
        if choice is None:
            return no_engine(task.engine)
        if choice.essentials and not self.best_effort:
            return no_features(task.engine, choice.essentials)
        return None

    async def run(self, task: KeywordTask, egress: Egress) -> Result:
        choice = await choose(task, self.backends)
        if choice is None or (choice.essentials and not self.best_effort):
            raise TaskError(await self.refusal(task) or "The worker's back ends have changed.")
        sections: list[Section] = ["organic"]
        if task.search_image and "search_image" not in choice.ignored:
            sections.append("images")
        if task.search_youtube and "search_youtube" not in choice.ignored:
            sections.append("videos")

        page = RESULT_PAGES.get(task.engine)
        data: dict[str, Any] = {
            "url": page and page + quote_plus(task.keyword),
            "backend": choice.backend.name,
        }
        for section in sections:
            hits = await gather(choice.backend.pages(task, section, egress), task.result_num)
            data[section] = [_row(position, hit) for position, hit in enumerate(hits, 1)]
        if choice.ignored:
            data["ignored"] = choice.ignored
        return Result(Status.SUCCESS if data["organic"] else Status.NOT_FOUND, data)


async def gather(pages: Pages, count: int) -> list[Hit]:
    """A failure on a later page fails the whole: a short list would read as "not ranked"."""
    hits: dict[str, Hit] = {}
    async with aclosing(pages):
        for _ in range(MAX_PAGES):
            before = len(hits)
            for hit in await anext(pages, []):
                if hit.link.lower().startswith(("http://", "https://")):
                    hits.setdefault(hit.image or hit.link, hit)
            if len(hits) >= count or len(hits) == before:
                break
    return list(hits.values())[:count]


def _row(position: int, hit: Hit) -> dict[str, object]:
    row = {"position": position, "title": hit.title, "link": hit.link}
    return row | ({"image": hit.image} if hit.image else {"snippet": hit.snippet})
