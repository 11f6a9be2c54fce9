"""A message for people, before it is written in any service's markup."""

from msgspec import Struct


class Line(Struct, frozen=True):
    """Both texts may come from users or from scraped pages. `path` is a page of the console."""

    subject: str
    detail: str
    path: str


class Message(Struct, frozen=True):
    title: str
    summary: str
    lines: tuple[Line, ...]
    path: str
    more: int = 0  # lines that were left out


class Order(Struct, frozen=True):
    """What the child process is to do. Without a message, it only reads the URL."""

    url: str
    allowed: tuple[str, ...]  # networks
    message: Message | None = None
    console: str = ""  # the base of the message's links


class Outcome(Struct, frozen=True):
    """`error` is in our own words, and so holds nothing of the URL."""

    service: str | None = None
    error: str | None = None
    status: int | None = None
