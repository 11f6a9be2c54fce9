"""SerpApi's parameters, which differ from engine to engine."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from serpherd_core.web.problems import invalid
from serpherd_ingest.compat import asking as a
from serpherd_ingest.compat.asking import Asked, Parameters, Section

KEYS = ("api_key", "serp_api_key")
GOOGLE_DOMAIN = re.compile(r"(?:www\.)?google\.(?:com|(?:co\.|com\.)?([a-z]{2}))")
POINT = "lat,lon"


def _domain(domain: str) -> Mapping[str, Any]:
    """Google gives the same results at each of its domains, so one only names a country."""
    if not (found := GOOGLE_DOMAIN.fullmatch(domain.lower())):
        raise ValueError("is not one of Google's domains")
    return a.country(found[1]) if found[1] else {}


def _market(market: str) -> Mapping[str, Any]:
    language, _, country = market.partition("-")
    return {"language": language, **a.country(country)}


def _region(region: str) -> Mapping[str, Any]:
    """DuckDuckGo puts the country first, and `wt-wt` is no region."""
    return {} if region == "wt-wt" else _market("-".join(reversed(region.split("-"))))


COMMON: Parameters = {
    **dict.fromkeys((*KEYS, "engine", "source"), a.no_effect),
    "output": a.only("json"),
    "zero_trace": a.only("false", "0"),
    "async": a.flag("is_async"),
    "no_cache": a.flag("is_fresh"),
    "device": a.to("device"),
}
PLACE: Parameters = {"location": a.to("location"), POINT: a.to("geo_location")}
LOCALE: Parameters = {"hl": a.to("language"), "gl": a.country}
GOOGLE: Parameters = {
    "google_domain": _domain,
    **PLACE,
    **LOCALE,
    "start": a.counted_from(0, "offset"),
    "num": a.to("count"),
    "ijn": a.counted_from(0, "page"),
    "tbm": a.one_of({"isch": {"section": "images"}, "vid": {"section": "videos"}}),
    "safe": a.only("off"),
    "nfpr": a.only("0"),
    "filter": a.only("1"),
}
BING: Parameters = {
    **PLACE,
    "mkt": _market,
    "cc": a.country,
    "first": a.counted_from(1, "offset"),
    "count": a.to("count"),
    "safeSearch": a.only("moderate"),
}
YAHOO: Parameters = {
    "vl": lambda value: {"language": value.removeprefix("lang_")},
    "vc": a.country,
    "b": a.counted_from(1, "offset"),
}
YANDEX: Parameters = {"lang": a.to("language"), "p": a.counted_from(0, "page")}
BAIDU: Parameters = {"pn": a.counted_from(0, "offset"), "rn": a.to("count")}
DUCKDUCKGO: Parameters = {"kl": _region, "start": a.counted_from(0, "offset")}


class Engine(NamedTuple):
    ours: str
    parameters: Parameters = GOOGLE
    section: Section = "organic"
    keyword: str = "q"
    pager: str | None = "start"


ENGINES = {
    "google_light": Engine("google"),
    "google_images": Engine("google", section="images"),
    "google_images_light": Engine("google", section="images"),
    "google_videos": Engine("google", section="videos"),
    "youtube": Engine("google", LOCALE, "videos", "search_query", None),
    "bing": Engine("bing", BING, pager="first"),
    "bing_images": Engine("bing", BING, "images", pager="first"),
    "yahoo": Engine("yahoo", YAHOO, keyword="p", pager="b"),
    "yandex": Engine("yandex", YANDEX, keyword="text", pager="p"),
    "baidu": Engine("baidu", BAIDU, pager="pn"),
    "duckduckgo": Engine("duckduckgo", DUCKDUCKGO),
}


def engine_of(given: Mapping[str, str]) -> Engine:
    """Any other engine of ours takes Google's parameters."""
    name = given.get("engine") or "google"
    return ENGINES.get(name) or Engine(name)


def read(given: Mapping[str, str]) -> Asked:
    engine, given = engine_of(given), dict(given)
    if engine.keyword not in given:
        raise invalid((engine.keyword, "is required"))
    if given.get("lat") or given.get("lon"):
        given[POINT] = f"{given.pop('lat', '')},{given.pop('lon', '')}"
    chosen = {"engine": lambda _: {"engines": [engine.ours], "section": engine.section}}
    known = {**COMMON, **chosen, **engine.parameters, engine.keyword: a.to("keyword")}
    return a.read(given, known, engine.keyword)


def next_page(given: Mapping[str, str], asked: Asked) -> dict[str, str] | None:
    """The parameters of the page after this one."""
    if not (pager := engine_of(given).pager):
        return None
    value = asked.page if pager == "p" else asked.end + (pager in ("first", "b"))
    return {name: each for name, each in given.items() if name != "ijn"} | {pager: str(value)}
