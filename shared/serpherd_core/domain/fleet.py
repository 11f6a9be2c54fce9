"""The servers, and which of them can take a lane's tasks."""

import math
import sys
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, field

from serpherd_core.domain.tasks.lanes import Lane

PRIORITY_WEIGHT, STANDARD_WEIGHT = 5, 2


class Server(Struct, frozen=True):
    """An active server that has its secret."""

    id: int
    ip: str
    secret: str  # encrypted
    is_priority: bool
    limit_process: int
    current_process: int
    serves: list[str] | None = None
    down_since: datetime | None = None

    @property
    def url(self) -> str:
        return (self.ip if "://" in self.ip else f"http://{self.ip}").rstrip("/")

    @property
    def weight(self) -> int:
        return PRIORITY_WEIGHT if self.is_priority else STANDARD_WEIGHT

    @property
    def free(self) -> int:
        return max(0, self.limit_process - self.current_process)

    def knows(self, engine: str) -> bool:
        return self.serves is None or engine in self.serves

    def can_serve(self, engine: str) -> bool:
        return self.limit_process > 0 and self.knows(engine)


class Counters(Struct):
    """What the dispatchers share through the ledger's row."""

    credit: dict[int, int] = field(default_factory=dict)  # of the weighted round-robin
    recent: dict[int, int] = field(default_factory=dict)  # each server's latest dispatches
    booked_until: dict[str, float] = field(default_factory=dict)  # of each limited engine


class Fleet(Struct, frozen=True):
    servers: Sequence[Server] = ()
    per_minute: dict[str, int] = field(default_factory=dict)
    without_proxy: frozenset[str] = frozenset()  # engines for which every proxy is resting
    counters: Counters = field(default_factory=Counters)


def eligible(lane: Lane, servers: Sequence[Server]) -> list[Server]:
    """The healthy servers that may take this lane's tasks, full or not."""
    willing = [
        server
        for server in servers
        if server.can_serve(lane.engine)
        and not server.down_since
        and server.id not in lane.refused_by
    ]
    return [server for server in willing if server.id != lane.avoid_server] or willing


def allowance(fleet: Fleet, engine: str, now: datetime) -> int:
    """How many tasks an engine may start now.

    Each dispatch books 60 / per_minute seconds, and bookings may run half a second ahead.
    """
    if engine in fleet.without_proxy:
        return 0
    if (per_minute := fleet.per_minute.get(engine)) is None:
        return sys.maxsize
    ahead = max(0, fleet.counters.booked_until.get(engine, 0) - now.timestamp())
    return max(0, math.ceil((0.5 - ahead) * per_minute / 60))


def book(fleet: Fleet, engine: str, now: datetime) -> None:
    """Count one dispatch against the engine's rate limit."""
    if per_minute := fleet.per_minute.get(engine):
        booked = fleet.counters.booked_until
        booked[engine] = max(booked.get(engine, 0), now.timestamp()) + 60 / per_minute
