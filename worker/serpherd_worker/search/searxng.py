"""SearXNG, and searx before it: a self-hosted metasearch server, asked for one engine at a time."""

import re
import time
from itertools import count

from pydantic import BaseModel

from serpherd_worker.egress import Egress
from serpherd_worker.protocol import CaptchaError, KeywordTask, TaskError
from serpherd_worker.search.api import Api
from serpherd_worker.search.backend import Feature, Hit, Pages, Section

CONFIG_SECONDS = 60
# It takes words such as `!bing`, `:fr` and `<3` as commands, and has no way to escape them.
COMMAND = re.compile(r"(?<!\S)[!:<?]\S+")
BLOCKED = re.compile(r"captcha|access denied|too many requests|blocked", re.IGNORECASE)


class _Engine(BaseModel):
    name: str
    paging: bool = True


class _Config(BaseModel):
    engines: list[_Engine]


class _Item(BaseModel):
    url: str = ""
    title: str | None = None
    content: str | None = None
    img_src: str | None = None
    engines: list[str]
    positions: list[int]


class _Reply(BaseModel):
    results: list[_Item]
    unresponsive_engines: list[tuple[str, str]] = []


class Searxng:
    name = "searxng"

    def __init__(self, url: str) -> None:
        advice = {
            403: "Add json to search.formats in its settings.yml.",
            429: "Turn off its limiter, or let this worker's address pass.",
        }
        self._api = Api("SearXNG", url, advice)
        self._engines: dict[str, _Engine] = {}
        self._stale_at = 0.0

    async def features(self, task: KeywordTask) -> set[Feature] | None:
        features: set[Feature] = {"language", "country"} if task.language else set()
        try:
            await self._read_config()
        except TaskError:
            # A refusal is final, so while the server is down its tasks fail and are tried again.
            if not self._engines:
                return features | {"search_image", "search_youtube"}
        if self._engine(task, "images"):
            features.add("search_image")
        if self._engine(task, "videos"):
            features.add("search_youtube")
        return features if self._engine(task, "organic") else None

    async def pages(self, task: KeywordTask, section: Section, egress: Egress) -> Pages:
        await self._read_config()
        if (engine := self._engine(task, section)) is None:
            raise TaskError(f"SearXNG has no engine for {section} results from {task.engine}.")
        query: dict[str, str | int | None] = {
            "q": COMMAND.sub(r'"\g<0>"', task.keyword),
            "format": "json",
            "engines": engine.name,
            "language": _locale(task),
            "locale": "en",  # of its error messages
        }
        for number in count(1) if engine.paging else [1]:
            answer = await self._api.get(
                "/search", _Reply, query | {"pageno": number}, {"Accept-Language": "en"}
            )
            hits = _hits(answer.body, engine.name, section)
            # searx skips a suspended engine in silence; only its timings show that none ran.
            timings = answer.headers.get("Server-Timing")
            if number == 1 and not hits and timings and "total_0_" not in timings:
                raise TaskError(f"SearXNG did not ask {engine.name}; it may have suspended it.")
            yield hits

    async def _read_config(self) -> None:
        """Asked for an engine that it lacks, it would answer from its default ones."""
        if time.monotonic() > self._stale_at:
            answer = await self._api.get("/config", _Config, {}, seconds=2)
            self._engines = {engine.name: engine for engine in answer.body.engines}
            self._stale_at = time.monotonic() + CONFIG_SECONDS

    def _engine(self, task: KeywordTask, section: Section) -> _Engine | None:
        names = {
            "organic": [task.engine],
            "images": [f"{task.engine} images", f"{task.engine}.images"],
            "videos": ["youtube"],
        }[section]
        return next((self._engines[name] for name in names if name in self._engines), None)


def _locale(task: KeywordTask) -> str:
    """It takes a country only as part of a language, and no script: `zh-TW`, not `zh-Hant-TW`."""
    if not task.language:
        return "all"
    language, *subtags = task.language.split("-")
    country = task.country or next((tag for tag in subtags if len(tag) == 2), None)
    return f"{language.lower()}-{country.upper()}" if country else language.lower()


def _hits(reply: _Reply, engine: str, section: Section) -> list[Hit]:
    for name, cause in reply.unresponsive_engines:
        if name == engine:
            failure = CaptchaError if BLOCKED.search(cause) else TaskError
            raise failure(f"SearXNG reports from {engine}: {cause}.")
    if any(engine not in item.engines for item in reply.results):
        raise TaskError(f"SearXNG answered from other engines than {engine}.")
    # Its list is grouped for display; the engine's own order is in `positions`.
    items = sorted(reply.results, key=lambda item: min(item.positions, default=0))
    return [
        Hit(
            item.title or "",
            item.url,
            item.content or "",
            item.img_src if section == "images" else None,
        )
        for item in items
    ]
