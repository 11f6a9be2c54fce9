"""The servers, and which of them can take a lane's tasks."""

import math
import sys
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, field

from serpherd_core.domain.pacing.tallies import Tally
from serpherd_core.domain.pacing.ways import Paces, ProxyPool, Ways
from serpherd_core.domain.tasks.kinds import ANCHOR_TEXT, BACKLINK
from serpherd_core.domain.tasks.lanes import Lane

PRIORITY_WEIGHT, STANDARD_WEIGHT = 5, 2


class Server(Struct, frozen=True):
    """A server that has its secret."""

    id: int
    ip: str | None  # one that pulls needs none
    secret: str  # encrypted
    is_priority: bool
    limit_process: int
    current_process: int
    serves: list[str] | None = None
    down_since: datetime | None = None
    needs_trial: bool = False  # it is down for what it did with tasks, so only one can clear it
    seen_at: datetime | None = None  # None while it is unchecked
    pull: bool = False
    lacks: list[str] | None = None  # the engines that its worker says it cannot search

    @property
    def url(self) -> str:
        return (self.ip if self.ip and "://" in self.ip else f"http://{self.ip}").rstrip("/")

    @property
    def is_in_rotation(self) -> bool:
        """An unchecked server is probed before its first task, or else has yet to connect."""
        return not self.down_since and bool(self.seen_at or not self.pull)

    @property
    def weight(self) -> int:
        return PRIORITY_WEIGHT if self.is_priority else STANDARD_WEIGHT

    @property
    def free(self) -> int:
        return max(0, self.limit_process - self.current_process)

    def knows(self, engine: str) -> bool:
        """One that crawls for anchors is offered backlinks too."""
        if self.serves is None or engine in self.serves:
            return True
        return engine == BACKLINK.name and ANCHOR_TEXT.name in self.serves

    def can_serve(self, engine: str) -> bool:
        return self.limit_process > 0 and self.knows(engine)

    def offers(self, engine: str) -> bool:
        """For suggestions. A task for an engine that it lacks is still sent, and told why not."""
        return self.can_serve(engine) and engine not in (self.lacks or ())


class Counters(Struct):
    """What the dispatchers share through the ledger's row."""

    credit: dict[int, int] = field(default_factory=dict)  # of the weighted round-robin
    recent: dict[int, int] = field(default_factory=dict)  # the latest tasks that each accepted
    booked_until: dict[str, float] = field(default_factory=dict)  # by engine and limit
    turns: dict[str, int] = field(default_factory=dict)  # of the proxies
    tallies: dict[str, Tally] = field(default_factory=dict)
    version: int = 0  # of the paces


class Fleet(Struct, frozen=True):
    servers: Sequence[Server] = ()  # the active ones
    per_minute: dict[str, int] = field(default_factory=dict)
    counters: Counters = field(default_factory=Counters)
    proxies: ProxyPool = field(default_factory=ProxyPool)
    paces: Paces = field(default_factory=dict)

    def ways(self, now: datetime) -> Ways:
        return Ways(self.proxies, self.paces, now.timestamp(), self.counters.turns)


def eligible(lane: Lane, servers: Sequence[Server]) -> list[Server]:
    """The healthy servers that may take this lane's tasks, full or not."""
    willing = [
        server
        for server in servers
        if server.can_serve(lane.engine)
        and server.is_in_rotation
        and server.id not in lane.refused_by
    ]
    return [server for server in willing if server.id != lane.avoid_server] or willing


def allowance(fleet: Fleet, engine: str, now: datetime) -> int:
    """How many tasks an engine may start now.

    Each dispatch books 60 / per_minute seconds, and bookings may run half a second ahead.
    They are kept under the limit, so that a new one applies at once.
    """
    if (per_minute := fleet.per_minute.get(engine)) is None:
        return sys.maxsize
    booked_until = fleet.counters.booked_until.get(f"{engine}/{per_minute}", 0)
    ahead = max(0, booked_until - now.timestamp())
    return max(0, math.ceil((0.5 - ahead) * per_minute / 60))


def book(fleet: Fleet, engine: str, now: datetime) -> None:
    """Count one dispatch against the engine's rate limit."""
    if per_minute := fleet.per_minute.get(engine):
        booked, key = fleet.counters.booked_until, f"{engine}/{per_minute}"
        booked[key] = max(booked.get(key, 0), now.timestamp()) + 60 / per_minute
