"""Operations are written once, as plans: generators that yield steps and do no I/O.

`Client` and `AsyncClient` only carry out the steps, so retries, paging and polling are shared.
"""

import random
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import IO, Any, Generic, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from serpherd.client.errors import BY_STATUS, ApiError, UnreachableError
from serpherd.models import Page, Problem

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

PAGE_LIMIT = 1000
LONGEST_PAUSE = 60
OUTAGES = (502, 503, 504)
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


@dataclass(frozen=True)
class Send:
    """Answered with the response, or with httpx's error."""

    method: str
    path: str
    params: Mapping[str, Any] = field(default_factory=dict)
    json: object = None
    content: bytes | None = None
    key: str | None = None
    is_harmless: bool = False  # a POST whose repeat changes nothing
    into: IO[bytes] | None = None  # a successful body is streamed here

    @property
    def can_repeat(self) -> bool:
        """Whether sending it twice does no more than sending it once."""
        repeatable = self.method in ("GET", "PATCH") or self.is_harmless
        return (repeatable or self.key is not None) and self.into is None

    def build(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        return http.build_request(
            self.method,
            self.path,
            params={name: value for name, value in self.params.items() if value is not None},
            json=self.json,
            content=self.content,
            headers={"Idempotency-Key": self.key} if self.key else None,
        )


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class Emit(Generic[T]):
    """Hands an item to the caller who is iterating."""

    item: T


Plan = Generator[Send | Pause, Any, T]
Stream = Generator[Send | Pause | Emit[T], Any, None]


def path(*parts: object) -> str:
    """Each part stays one segment, whatever it holds."""
    return "".join("/" + (quote(str(p), safe="").replace(".", "%2E") or "%20") for p in parts)


def retry_after(header: str | None) -> float | None:
    """The seconds that a `Retry-After` asks for, in either of its forms."""
    if not header:
        return None
    try:
        if header.isdecimal():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None


def refusal(response: httpx.Response) -> ApiError:
    status = response.status_code
    try:
        problem = Problem.model_validate_json(response.content)
    except ValidationError:
        detail = "The answer is not Serpherd's. Check the URL, and any proxy in front of it."
        title = httpx.codes.get_reason_phrase(status)
        problem = Problem(type="about:blank", title=title, status=status, detail=detail)
    wait = retry_after(response.headers.get("retry-after"))
    return BY_STATUS.get(status, ApiError)(problem, wait)


class Planner:
    """The building blocks of every operation."""

    url: str
    retries: int

    def _send(self, request: Send) -> Plan[httpx.Response]:
        tries = 0
        while True:
            outcome: httpx.Response | httpx.RequestError = yield request
            pause = min(0.25 * 2**tries, 8) * random.uniform(0.75, 1.25)
            error: Exception
            if isinstance(outcome, httpx.RequestError):
                cause = str(outcome).rstrip(".") or type(outcome).__name__
                error = UnreachableError(f"No answer from {self.url}: {cause}.")
                error.__cause__ = outcome
                is_safe = request.can_repeat or isinstance(outcome, NEVER_SENT)
            elif outcome.is_success:
                return outcome
            else:
                error = refusal(outcome)
                status = outcome.status_code
                is_safe = status == 429 or (status in OUTAGES and request.can_repeat)
                pause = max(pause, error.retry_after or 0)
            if not is_safe or tries >= self.retries or pause > LONGEST_PAUSE:
                raise error
            tries += 1
            yield Pause(pause)

    def _fetch(self, model: type[M], request: Send) -> Plan[M]:
        response = yield from self._send(request)
        try:
            return model.model_validate_json(response.content)
        except ValidationError as error:
            raise UnreachableError(f"{self.url} does not answer as Serpherd's API.") from error

    def _page(self, model: type[M], request: Send) -> Plan[Page[M]]:
        return self._fetch(Page[model], request)  # type: ignore[valid-type]

    def _list(self, model: type[M], request: Send) -> Plan[list[M]]:
        """A list that always comes whole."""
        return (yield from self._page(model, request)).items

    def _each(self, model: type[M], route: str, limit: int | None, **filters: Any) -> Stream[M]:
        """The items of a paged list, up to `limit` of them."""
        cursor = None
        while limit is None or limit > 0:
            params = filters | {"limit": min(limit or PAGE_LIMIT, PAGE_LIMIT), "cursor": cursor}
            page = yield from self._page(model, Send("GET", route, params))
            for item in page.items:
                yield Emit(item)
            if not (cursor := page.next_cursor):
                return
            limit = limit and limit - len(page.items)

    def _do(self, request: Send) -> Plan[None]:
        yield from self._send(request)
