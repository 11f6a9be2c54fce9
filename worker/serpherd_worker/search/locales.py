"""A task's language and country, as the engines spell them."""

import re

from serpherd_worker.protocol import KeywordTask
from serpherd_worker.search.backend import Feature

# DuckDuckGo takes only these pairs. The first for a country is its default.
DUCKDUCKGO_REGIONS = re.findall(
    r"\S+",
    """ar-es at-de au-en be-nl be-fr bg-bg br-pt ca-en ca-fr ch-de ch-fr cl-es cn-zh co-es cz-cs
    de-de dk-da ee-et es-es es-ca fi-fi fr-fr gr-el hk-tzh hr-hr hu-hu id-en ie-en il-en in-en
    is-is it-it jp-jp kr-kr lt-lt lv-lv mx-es my-en nl-nl no-no nz-en pe-es ph-en pk-en pl-pl
    pt-pt ro-ro ru-ru se-sv sg-en sk-sk sl-sl th-en tr-tr tw-tzh ua-uk uk-en us-en us-es vn-en
    xa-ar za-en""",
)
DUCKDUCKGO_COUNTRIES = {"gb": "uk", "sa": "xa", "si": "sl", "sl": ""}
DUCKDUCKGO_LANGUAGES = {"jp": "ja", "kr": "ko", "tzh": "zh"}


def language_of(task: KeywordTask) -> str | None:
    """`pt-BR` gives `pt`."""
    return task.language.partition("-")[0].lower() if task.language else None


def country_of(task: KeywordTask) -> str | None:
    return task.country.lower() if task.country else None


def duckduckgo_region(task: KeywordTask) -> tuple[str, set[Feature]]:
    """The nearest region, and what it honours. `wt-wt` is no region."""
    country = country_of(task) or ""
    prefix = f"{DUCKDUCKGO_COUNTRIES.get(country, country)}-"
    regions = [region for region in DUCKDUCKGO_REGIONS if region.startswith(prefix)]
    for region in regions:
        if DUCKDUCKGO_LANGUAGES.get(region[3:], region[3:]) == language_of(task):
            return region, {"country", "language"}
    return (regions[0], {"country"}) if regions else ("wt-wt", set())
