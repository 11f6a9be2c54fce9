"""SerpApi, a paid service, and the only back end with mobile and located results."""

import time
from base64 import b64encode
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel

from serpherd_worker.egress import Egress
from serpherd_worker.protocol import GeoLocation, KeywordTask, TaskError
from serpherd_worker.search.api import Api
from serpherd_worker.search.backend import Feature, Hit, Pages, Section
from serpherd_worker.search.locales import country_of, duckduckgo_region, language_of

Query = dict[str, str | int | None]


@dataclass(frozen=True)
class _Engine:
    keyword: str
    offset: str
    features: tuple[Feature, ...] = ()


ENGINES = {
    "google": _Engine(
        "q", "start", ("device", "geo_location", "search_image", "language", "country")
    ),
    "bing": _Engine("q", "first", ("device", "geo_location", "search_image", "country")),
    "yahoo": _Engine("p", "b", ("device", "language", "country")),
    "baidu": _Engine("q", "pn", ("device",)),
    "yandex": _Engine("text", "p", ("search_image", "language")),
    "duckduckgo": _Engine("q", "start"),
}
NO_RESULTS = "returned any results"


class _Item(BaseModel):
    title: str = ""
    link: str = ""
    snippet: str | None = None
    description: str | None = None
    original: str | None = None
    source: object = None

    def hit(self, section: Section) -> Hit:
        if section != "images":
            return Hit(self.title, self.link, self.snippet or self.description or "")
        # For Bing, `link` is its own viewer, and `source` the page that shows the image.
        page = str(self.source) if str(self.source).startswith("http") else self.link
        return Hit(self.title, page, image=self.original)


class _Pagination(BaseModel):
    next: str = ""


class _Reply(BaseModel):
    search_metadata: dict[str, object] | None = None
    error: str | None = None
    organic_results: list[_Item] = []
    images_results: list[_Item] = []
    video_results: list[_Item] = []
    serpapi_pagination: _Pagination = _Pagination()


class SerpApi:
    name = "serpapi"

    def __init__(self, key: str, url: str) -> None:
        self._key = key
        self._api = Api("SerpApi", url)

    async def features(self, task: KeywordTask) -> set[Feature] | None:
        if task.engine not in ENGINES:
            return None
        features: set[Feature] = {"search_youtube", *ENGINES[task.engine].features}
        if task.engine == "bing" and task.country:
            features.add("language")
        return features | duckduckgo_region(task)[1] if task.engine == "duckduckgo" else features

    async def pages(self, task: KeywordTask, section: Section, egress: Egress) -> Pages:
        query = _query(task, section) | {"api_key": self._key, "no_cache": "true"}
        offsets = ("sp",) if section == "videos" else (ENGINES[task.engine].offset, "ijn")
        while True:
            answer = await self._api.get("/search.json", _Reply, query)
            reply = answer.body
            if reply.error and NO_RESULTS in reply.error:
                return
            if reply.error or answer.status != 200 or reply.search_metadata is None:
                cause = (reply.error or "not a search result").replace(self._key, "***")
                raise TaskError(f"SerpApi answered HTTP {answer.status}: {cause}")
            items = {
                "organic": reply.organic_results,
                "images": reply.images_results,
                "videos": reply.video_results,
            }[section]
            yield [item.hit(section) for item in items]
            # Only the offset is taken from its link, so the key goes to no other host.
            onward = dict(parse_qsl(urlsplit(reply.serpapi_pagination.next).query))
            if not (offset := {name: onward[name] for name in offsets if name in onward}):
                return
            query |= offset


def _query(task: KeywordTask, section: Section) -> Query:
    language, country, place = language_of(task), country_of(task), task.geo_location
    if section == "videos":
        return {"engine": "youtube", "search_query": task.keyword, "hl": language, "gl": country}
    engine = ENGINES[task.engine]
    query: Query = {
        "engine": f"{task.engine}_images" if section == "images" else task.engine,
        engine.keyword: task.keyword,
        "device": task.device if "device" in engine.features else None,
    }
    match task.engine:
        case "google":
            query |= {"hl": language, "gl": country, "uule": _uule(place) if place else None}
        case "bing":
            query |= {"mkt": f"{language}-{country}"} if language and country else {"cc": country}
            if place and section == "organic":
                query |= {"lat": f"{place.lat:.7f}", "lon": f"{place.lng:.7f}"}
        case "yahoo":
            query |= {"vl": language and f"lang_{language}", "vc": country}
        case "yandex":
            query |= {"lang": language}
        case "duckduckgo":
            query |= {"kl": duckduckgo_region(task)[0]}
    return query


def _uule(place: GeoLocation) -> str:
    """Coordinates in the form in which Google keeps a browser's position."""
    lines = (
        *("role:1", "producer:12", "provenance:6", f"timestamp:{time.time_ns() // 1000}"),
        "latlng{",
        f"latitude_e7:{round(place.lat * 1e7)}",
        f"longitude_e7:{round(place.lng * 1e7)}",
        "}",
        "radius:-1",
    )
    return "a+" + b64encode("\n".join(lines).encode()).decode()
