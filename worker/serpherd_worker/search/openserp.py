"""OpenSERP, a self-hosted server that drives a browser. Written for its API 2."""

from typing import Self

from pydantic import BaseModel, model_validator

from serpherd_worker.egress import Egress
from serpherd_worker.protocol import CaptchaError, KeywordTask, TaskError
from serpherd_worker.search.api import Answer, Api
from serpherd_worker.search.backend import Feature, Hit, Pages, Section
from serpherd_worker.search.youtube import only_videos

PATHS = {name: name for name in ("google", "bing", "yandex", "baidu", "ecosia")} | {
    "duckduckgo": "duck"
}
MAX_LIMIT = 100


class _Image(BaseModel):
    url: str


class _Source(BaseModel):
    page_url: str = ""


class _Item(BaseModel):
    rank: int
    type: str = "organic"
    title: str = ""
    url: str = ""
    snippet: str = ""
    image: _Image | None = None
    source: _Source = _Source()

    def hit(self) -> Hit:
        if self.image:
            return Hit(self.title, self.source.page_url or self.image.url, image=self.image.url)
        return Hit(self.title, self.url, self.snippet)


class _Pagination(BaseModel):
    has_more: bool = False
    next_start: int = 0


class _Reply(BaseModel):
    results: list[_Item] | None = None
    pagination: _Pagination = _Pagination()
    error: str | None = None
    message: str = ""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set & {"results", "error"}:
            raise ValueError("it has neither results nor error")
        return self


class OpenSerp:
    name = "openserp"

    def __init__(self, url: str) -> None:
        self._api = Api("OpenSERP", url)

    async def features(self, task: KeywordTask) -> set[Feature] | None:
        if task.engine not in PATHS:
            return None
        features: set[Feature] = {"search_image", "search_youtube"}
        return (
            features if task.engine in ("baidu", "ecosia") else features | {"language", "country"}
        )

    async def pages(self, task: KeywordTask, section: Section, egress: Egress) -> Pages:
        proxy = await egress.proxy()
        headers = {"X-Proxy-URL": proxy.url} if proxy else {}
        path = f"/{PATHS[task.engine]}/{'image' if section == 'images' else 'search'}"
        query: dict[str, str | int | None] = {
            "text": task.keyword,
            "site": "youtube.com" if section == "videos" else None,
            "lang": task.language,
            "region": task.country,
            "limit": min(task.result_num, MAX_LIMIT),
        }
        paging = _Pagination(has_more=True)
        while paging.has_more:
            answer = await self._api.get(
                path, _Reply, query | {"start": paging.next_start}, headers
            )
            _raise_for_failure(answer, task.engine)
            items = sorted(answer.body.results or [], key=lambda item: item.rank)
            hits = [item.hit() for item in items if item.type in ("organic", "image")]
            yield only_videos(hits) if section == "videos" else hits
            paging = answer.body.pagination


def _raise_for_failure(answer: Answer[_Reply], engine: str) -> None:
    reply = answer.body
    if reply.error in ("captcha_detected", "blocked"):
        raise CaptchaError(f"OpenSERP reports {reply.error} from {engine}.")
    if reply.error or answer.status != 200:
        raise TaskError(f"OpenSERP answered HTTP {answer.status}, {reply.error}: {reply.message}")
    if (other := answer.headers.get("X-Fallback-Engine", engine)) not in (engine, PATHS[engine]):
        raise TaskError(
            f"OpenSERP answered from {other}, not {engine}. Turn off its allow_endpoint_fallback."
        )
