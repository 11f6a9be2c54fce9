"""Which back end gets a task, and what to tell the user when none can."""

from collections.abc import Sequence
from dataclasses import dataclass

from serpherd_worker.protocol import KeywordTask
from serpherd_worker.search.backend import Backend, Feature

# Without one of these the answer would be to another question. The rest are hints.
ESSENTIAL: dict[Feature, str] = {
    "device": "mobile results",
    "geo_location": "results for a geo_location",
    "search_image": "images",
    "search_youtube": "YouTube videos",
}
OPENSERP, SEARXNG, SERPAPI = "--openserp URL", "--searxng URL", "--serpapi-key KEY"
DIRECT = "direct search (leave out --no-direct)"
FOR_ENGINE = {
    **dict.fromkeys(("google", "bing", "yandex", "baidu"), (OPENSERP, SEARXNG, SERPAPI)),
    **dict.fromkeys(("brave", "mojeek", "startpage"), (SEARXNG, DIRECT)),
    "duckduckgo": (OPENSERP, SEARXNG, SERPAPI, DIRECT),
    "yahoo": (SEARXNG, SERPAPI, DIRECT),
    "ecosia": (OPENSERP,),
    "local": ("--local-site URL",),
}
FOR_FEATURE: dict[Feature, str] = {
    "device": f"{SERPAPI} (google, bing, yahoo and baidu)",
    "geo_location": f"{SERPAPI} (google and bing)",
    "search_image": f"{OPENSERP}, or a SearXNG that has this engine's images",
    "search_youtube": f"{OPENSERP}, {SERPAPI}, or a SearXNG that has youtube",
}


@dataclass(frozen=True)
class Choice:
    backend: Backend
    ignored: list[Feature]

    @property
    def essentials(self) -> list[Feature]:
        return [feature for feature in self.ignored if feature in ESSENTIAL]


def wanted(task: KeywordTask) -> list[Feature]:
    asked: dict[Feature, object] = {
        "device": task.device != "desktop",
        "geo_location": task.geo_location,
        "search_image": task.search_image,
        "search_youtube": task.search_youtube,
        "device_os": task.device_os,
        "language": task.language,
        "country": task.country,
    }
    return [feature for feature, value in asked.items() if value]


async def choose(task: KeywordTask, backends: Sequence[Backend]) -> Choice | None:
    """The back end that leaves out least; among equals, the first."""
    choices = [
        Choice(backend, [feature for feature in wanted(task) if feature not in features])
        for backend in backends
        if (features := await backend.features(task)) is not None
    ]
    return min(choices, key=lambda one: (len(one.essentials), len(one.ignored)), default=None)


def no_engine(engine: str) -> str:
    flags = FOR_ENGINE.get(engine, (f"{SEARXNG}, for a SearXNG that has this engine",))
    return f'This worker has no back end for "{engine}". Start it with {" or ".join(flags)}.'


def no_features(engine: str, missing: Sequence[Feature]) -> str:
    what = " or ".join(ESSENTIAL[feature] for feature in missing)
    flags = " and ".join(FOR_FEATURE[feature] for feature in missing)
    return (
        f'This worker has no back end that gives {what} from "{engine}". Start it with {flags}, '
        "or with --best-effort to search without."
    )
