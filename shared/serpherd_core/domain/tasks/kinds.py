"""The table of what differs between the kinds of task."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, Generic, Literal, NamedTuple, TypeVar, assert_never

import msgspec
from msgspec.structs import replace

from serpherd.keywords import canonical
from serpherd_core.domain.tasks.queries import AnchorQuery, KeywordQuery, Query, key_set

KindName = Literal["keyword", "anchor_text"]
Q = TypeVar("Q", bound=Query)


class Kind(NamedTuple, Generic[Q]):
    name: KindName
    query: type[Q]
    pool: str  # the collection of its unfinished tasks
    dispatch_path: str  # on a worker
    result_path: str  # on the callbacks service
    result_setting: str  # the setting that may replace that URL
    success_needs_results: bool  # an engine that "succeeds" with nothing has usually shown a wall
    engine: Callable[[Q], str]  # what a server must serve to be given the task
    site: Callable[[Q], str]  # who would show a captcha
    country: Callable[[Q], str | None]  # where its proxy should be
    canonical: Callable[[Q], Q]  # the spelling that all identical queries share


KEYWORD = Kind[KeywordQuery](
    name="keyword",
    query=KeywordQuery,
    pool="keyword_pool_tasks",
    dispatch_path="/search",
    result_path="/results/search",
    result_setting="search_result_url",
    success_needs_results=True,
    engine=lambda query: query.engine,
    site=lambda query: query.engine,
    country=lambda query: query.country,
    canonical=lambda query: replace(query, keyword=canonical(query.keyword), location=None),
)
ANCHOR_TEXT = Kind[AnchorQuery](
    name="anchor_text",
    query=AnchorQuery,
    pool="anchor_text_tasks",
    dispatch_path="/anchor-text/search",
    result_path="/results/anchor-text",
    result_setting="anchor_result_url",
    success_needs_results=False,
    engine=lambda _: "anchor_text",
    site=lambda query: query.domain,
    country=lambda _: None,
    canonical=lambda query: replace(query, anchor_key=key_set(query)),
)
KINDS: dict[str, Kind[Any]] = {KEYWORD.name: KEYWORD, ANCHOR_TEXT.name: ANCHOR_TEXT}


def kind_of(query: Query) -> Kind[Any]:
    match query:
        case KeywordQuery():
            return KEYWORD
        case AnchorQuery():
            return ANCHOR_TEXT
        case _:
            assert_never(query)


def identity(query: Query) -> str:
    """A digest of every field that can change the result."""
    return blake2b(msgspec.json.encode(kind_of(query).canonical(query)), digest_size=16).hexdigest()
