"""What a task asks for, and when two tasks ask for the same thing."""

from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec import Struct

from serpherd.text import canonical

Kind = Literal["keyword", "anchor_text"]
ANCHOR_TEXT: Literal["anchor_text"] = "anchor_text"


class GeoLocation(Struct, frozen=True):
    lat: float
    lng: float


# Defaults are left out of the log, so they are part of its format: never change one.
class KeywordQuery(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag="keyword"):
    keyword: str
    engine: str
    device: str
    device_os: int = 0
    result_num: int = 10
    search_youtube: bool = False
    search_image: bool = False
    geo_location: GeoLocation | None = None
    language: str | None = None
    country: str | None = None


class AnchorQuery(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag=ANCHOR_TEXT):
    domain: str  # in IDNA form, with an optional port
    anchor_key: tuple[str, ...]
    url: str | None = None
    target: str | None = None


Query = KeywordQuery | AnchorQuery


def kind_of(query: Query) -> Kind:
    return "keyword" if isinstance(query, KeywordQuery) else ANCHOR_TEXT


def engine_of(query: Query) -> str:
    """What a server must serve to be given this query."""
    return query.engine if isinstance(query, KeywordQuery) else ANCHOR_TEXT


def site_of(query: Query) -> str:
    """Who would show the captcha: the engine, or the crawled domain."""
    return query.engine if isinstance(query, KeywordQuery) else query.domain


def key_set(query: AnchorQuery) -> tuple[str, ...]:
    return tuple(sorted({canonical(key) for key in query.anchor_key}))


def identity(query: Query) -> str:
    """A digest of every field that can change the result."""
    if isinstance(query, KeywordQuery):
        query = msgspec.structs.replace(query, keyword=canonical(query.keyword))
    else:
        query = msgspec.structs.replace(query, anchor_key=key_set(query))
    return blake2b(msgspec.json.encode(query), digest_size=16).hexdigest()


def fields_of(query: Query) -> dict[str, object]:
    """Every field, defaults included, as clients, workers and the pools see them."""
    fields = msgspec.structs.asdict(query)
    if isinstance(query, KeywordQuery) and query.geo_location:
        fields["geo_location"] = msgspec.structs.asdict(query.geo_location)
    return fields
