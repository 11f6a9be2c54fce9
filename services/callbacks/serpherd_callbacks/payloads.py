"""What a worker posts, checked and stripped of its proxy."""

import re
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from serpherd.rules.answers import Status
from serpherd.text import printable

Listing = list[dict[str, Any]] | None
# `scheme://user:password@`, as a worker may echo its proxy in a URL or an error.
CREDENTIALS = re.compile(r'://[^\s/@":]*:[^\s/"]*@')


class SearchData(Struct):
    """Any other field reaches the client as it is."""

    organic: Listing = None
    videos: Listing = None
    images: Listing = None
    anchor_text: Listing = None


class Body(Struct):
    """Its claims about the task are ignored: the token says which task this is."""

    result_status: Literal[1, 0, -1, -2, -3]
    search_data: SearchData | None = None
    error: Any = None


class Posted(NamedTuple):
    status: int
    search_data: str | None
    has_results: bool
    reason: str | None


def read(value: Any) -> Posted:
    """Raises `msgspec.ValidationError`, which names the field."""
    body = msgspec.convert(value, Body, strict=False)
    password = proxy.get("password") if isinstance(proxy := value.get("proxy"), dict) else None
    reason = None
    if isinstance(body.error, str):
        reason = CREDENTIALS.sub("://", body.error[:2000])
        reason = printable(reason.replace(str(password), "***") if password else reason, 200)
    if (found := body.search_data) is None:
        return Posted(body.result_status, None, False, reason)
    value["search_data"].pop("proxy", None)
    data = msgspec.json.encode(value["search_data"]).decode()
    if password:
        data = data.replace(f":{msgspec.json.encode(str(password)).decode()[1:-1]}@", "@")
    return Posted(
        body.result_status, data, bool(found.organic or found.videos or found.images), reason
    )


def for_keyword(posted: Posted) -> Posted:
    """An engine that "succeeds" with nothing at all has usually shown a block page."""
    if posted.status == Status.SUCCESS and not posted.has_results:
        return posted._replace(status=int(Status.ERROR), reason="a success with no results")
    return posted
