"""A webhook that is ready to send, and the line in which it waits for its receiver."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self, cast

from serpherd.rules.task import Task
from serpherd.rules.views import task_view, webhook_body
from serpherd.stores.notices import Notice

# About what a quick receiver takes before a claim lapses. The rest waits in the store.
LINE_BYTES = 24 << 20
LINE_LENGTH = 8000


class Parcel(NamedTuple):
    source: Task | Notice
    owner: int
    url: str
    body: bytes
    earlier_tries: int
    claimed_at: datetime

    @classmethod
    def of(cls, source: Task | Notice, claimed_at: datetime) -> Self:
        if isinstance(source, Notice):
            body = source.body.encode()
            return cls(source, source.owner, source.url, body, len(source.tries), claimed_at)
        body = webhook_body(f"task.{source.state}", source.finished_at, task_view(source))
        url = cast(str, source.request.options.webhook_url)
        return cls(source, source.request.owner, url, body, source.tries, claimed_at)


@dataclass
class Line:
    """One receiver's parcels in memory. What does not fit waits in the store."""

    parcels: deque[Parcel] = field(default_factory=deque)
    size: int = 0
    senders: int = 0
    behind: bool = False  # older deliveries wait in the store, so new ones must not overtake

    @property
    def fullness(self) -> float:
        return max(self.size / LINE_BYTES, len(self.parcels) / LINE_LENGTH)

    def push(self, parcel: Parcel) -> None:
        self.parcels.append(parcel)
        self.size += len(parcel.body)

    def pop(self) -> Parcel:
        parcel = self.parcels.popleft()
        self.size -= len(parcel.body)
        return parcel
