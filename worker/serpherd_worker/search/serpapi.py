"""SerpApi, a paid service. It is sent only the values that its catalogue of parameters lists."""

from dataclasses import dataclass

from serpherd_worker.egress import Egress
from serpherd_worker.protocol import KeywordTask, TaskError
from serpherd_worker.search import locales
from serpherd_worker.search.backend import Feature, Pages, Section, Support
from serpherd_worker.search.json_api import JsonApi
from serpherd_worker.search.serpapi_replies import SerpApiReply

Query = dict[str, str | int | None]


@dataclass(frozen=True)
class _Engine:
    keyword: str
    offset: str
    features: tuple[Feature, ...] = ()


ENGINES = {
    "google": _Engine("q", "start", ("device", "geo_location", "search_image")),
    "bing": _Engine("q", "first", ("device", "geo_location", "search_image")),
    "yahoo": _Engine("p", "b", ("device",)),
    "baidu": _Engine("q", "pn", ("device",)),
    "yandex": _Engine("text", "p", ("search_image",)),
    "duckduckgo": _Engine("q", "start"),
}
YAHOO_LANGUAGES = """
    ar bg cs da de el en es et fi fr he hr hu it ja ko lt lv nl no pl pt ro ru sk sl sv th tr
    zh_chs zh_cht
""".split()
YAHOO_COUNTRIES = """
    ae al am ar at au az ba be bg bh bo br ca ch cl cn co cr cz de dk do dz ec ee eg es fi fr gb
    ge gr gt hk hn hr hu id ie il in iq ir is it jo jp ke kr kw lb lt lu lv ly ma mk mt mx my ni
    nl no nz om pa pe ph pk pl pt py qa ro ru sa se sg sk sv sy th tn tr tw ua us vn ye za
""".split()
YANDEX_LANGUAGES = ("be", "en", "kk", "ru", "tr", "uk")


class SerpApi:
    name = "serpapi"

    def __init__(self, key: str, url: str) -> None:
        self._key = key
        self._api = JsonApi("SerpApi", url)

    async def support(self, task: KeywordTask) -> Support | None:
        if task.engine not in ENGINES:
            return None
        return Support({"search_youtube", *ENGINES[task.engine].features, *_locale(task)[1]})

    async def pages(self, task: KeywordTask, section: Section, egress: Egress) -> Pages:
        query = _query(task, section) | {"api_key": self._key, "no_cache": "true"}
        offsets = ("sp",) if section == "videos" else (ENGINES[task.engine].offset, "ijn")
        while True:
            answer = await self._api.get("/search.json", SerpApiReply, query)
            reply = answer.body
            if reply.says_no_results:
                return
            if reply.error or answer.status != 200 or reply.search_metadata is None:
                cause = (reply.error or "not a search result").replace(self._key, "***")
                raise TaskError(f"SerpApi answered HTTP {answer.status}: {cause}")
            if not (page := reply.page(section)).hits:
                raise TaskError("SerpApi's reply has no results, and does not say that none exist.")
            yield page
            # Only the offset is taken from its link, so the key goes to no other host.
            onward = reply.serpapi_pagination.next_query()
            if not (offset := {name: onward[name] for name in offsets if name in onward}):
                return
            query |= offset


def _query(task: KeywordTask, section: Section) -> Query:
    if section == "videos":
        return {"engine": "youtube", "search_query": task.keyword} | _google_locale(task)
    engine, place = ENGINES[task.engine], task.geo_location
    query: Query = {
        "engine": f"{task.engine}_images" if section == "images" else task.engine,
        engine.keyword: task.keyword,
        "device": task.device if "device" in engine.features else None,
    }
    if task.engine == "google":
        query["uule"] = locales.google_place(place)
    elif task.engine == "bing" and place and section == "organic":
        query |= {"lat": f"{place.lat:.7f}", "lon": f"{place.lng:.7f}"}
    return query | _locale(task)[0]


def _google_locale(task: KeywordTask) -> Query:
    return {"hl": locales.google_language(task), "gl": locales.google_country(task)}


def _locale(task: KeywordTask) -> tuple[Query, set[Feature]]:
    """The parameters for the language and the country, and which of the two they pass on."""
    language, country = locales.language_of(task), locales.country_of(task)
    match task.engine:
        case "google":
            query = _google_locale(task)
            return query, locales.hints(query["hl"], query["gl"])
        case "bing":
            market, country = locales.bing_market(task), locales.bing_country(task)
            return {"mkt": market} if market else {"cc": country}, locales.hints(market, country)
        case "yahoo":
            if language == "zh":
                language = "zh_cht" if locales.is_traditional_chinese(task) else "zh_chs"
            vl = f"lang_{language}" if language in YAHOO_LANGUAGES else None
            vc = country if country in YAHOO_COUNTRIES else None
            return {"vl": vl, "vc": vc}, locales.hints(vl, vc)
        case "yandex" if language in YANDEX_LANGUAGES:
            return {"lang": language}, {"language"}
        case "duckduckgo":
            region, passed = locales.duckduckgo_region(task)
            return {"kl": region}, passed
    return {}, set()
