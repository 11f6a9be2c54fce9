"""What a worker is sent, and what it answers."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Literal
from urllib.parse import quote

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from serpherd.models.search_options import SearchOptions

MAX_RESULT_BYTES = 2 * 1024 * 1024


class Status(IntEnum):
    SUCCESS = 1
    UNKNOWN = 0
    ERROR = -1
    NOT_FOUND = -2
    CAPTCHA = -3


class TaskError(Exception):
    """This attempt failed. The client is shown the message."""

    status = Status.ERROR


class CaptchaError(TaskError):
    """The site asked for a captcha or blocked us. Its proxy or server will slow down there."""

    status = Status.CAPTCHA


class Proxy(BaseModel, frozen=True):
    scheme: Literal["http", "https", "socks5"] = "http"
    host: str
    port: int
    username: str | None = None
    password: str | None = Field(None, repr=False)

    @property
    def url(self) -> str:
        """With the password in it, for libraries that take a proxy as one string."""
        host = f"[{self.host.strip('[]')}]" if ":" in self.host else self.host
        user, password = (quote(part or "", safe="") for part in (self.username, self.password))
        login = f"{user}:{password}@" if user else ""
        return f"{self.scheme}://{login}{host}:{self.port}"


class GeoLocation(BaseModel, frozen=True):
    lat: float
    lng: float


class _TaskBase(BaseModel, frozen=True):
    task_id: str
    lease_id: str
    deadline: AwareDatetime
    searched: int = 0
    webhook_url: str = Field(repr=False)
    proxy_url: str | None = Field(None, repr=False)

    @property
    def seconds_left(self) -> float:
        return self.deadline.timestamp() - time.time()


class KeywordTask(_TaskBase, SearchOptions, frozen=True):
    path: ClassVar[str] = "/search"

    keyword: str
    engine: str
    device: str = "desktop"
    geo_location: GeoLocation | None = None


class AnchorTask(_TaskBase, frozen=True):
    path: ClassVar[str] = "/anchor-text/search"

    domain: str
    anchor_key: list[str]
    url: str | None = None
    target: str | None = None
    known_pages: list[str] = []


class BacklinkTask(_TaskBase, frozen=True):
    path: ClassVar[str] = "/backlinks/check"

    domain: str
    page: str
    targets: list[str]
    anchors: list[str] = []
    known_links: list[str] = []
    created_at: AwareDatetime


Task = KeywordTask | AnchorTask  # what every worker's handler is given
AnyTask = Task | BacklinkTask
KINDS: dict[str, type[AnyTask]] = {k.path: k for k in (KeywordTask, AnchorTask, BacklinkTask)}


@dataclass(frozen=True)
class Result:
    status: Status
    search_data: Mapping[str, Any] | None = None
    error: str | None = None


def result_body(
    task: AnyTask, result: Result, proxy: Proxy | None, proxy_failed: bool = False
) -> bytes:
    """The JSON to post. Raises TaskError for a result that the master could not accept."""
    echoed = {"task_id", "keyword", "engine", "device", "domain", "anchor_key"}
    body = task.model_dump(include=echoed) | {
        "result_status": Status(result.status),
        "proxy": proxy.model_dump(exclude={"password"}) if proxy else None,
        "search_data": result.search_data,
    }
    if result.error:
        body["error"] = result.error
    if proxy_failed:
        body["proxy_failed"] = True
    try:
        encoded = json.dumps(body, ensure_ascii=False, allow_nan=False).encode(errors="replace")
    except (TypeError, ValueError) as error:
        raise TaskError(f"The worker's result is not JSON: {error}") from None
    if len(encoded) > MAX_RESULT_BYTES:
        raise TaskError(f"The worker's result has {len(encoded)} bytes; the limit is 2 MiB.")
    return encoded


def faults(error: ValidationError) -> str:
    """List the errors, as in `engine: Field required`, without values, which may be secret."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}"
        for fault in error.errors()[:5]
    )
