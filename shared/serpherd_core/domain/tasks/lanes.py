"""Lanes: the queues in which tasks wait for a server."""

from typing import NamedTuple, Self, cast

from serpherd_core.domain.tasks.events import Priority
from serpherd_core.domain.tasks.kinds import KEYWORD, KINDS, KindName


class Lane(NamedTuple):
    """Any server that can take one task of a lane can take them all.

    So the dispatcher only ever chooses a lane, and never scans one that is blocked.
    """

    owner: int
    engine: str
    priority: Priority
    avoid_server: int | None = None
    refused_by: tuple[int, ...] = ()
    country: str | None = None  # its tasks wait for that country's proxies

    @property
    def kind(self) -> KindName:
        """A kind that has no search engine stands under its own name."""
        return KINDS.get(self.engine, KEYWORD).name

    @property
    def route(self) -> "Lane":
        """What it has in common with all lanes that the same servers can take."""
        return Lane(0, self.engine, "normal", self.avoid_server, self.refused_by, self.country)

    def __str__(self) -> str:
        refused = ",".join(map(str, self.refused_by))
        name = f"{self.owner}/{self.engine}/{self.priority}/{self.avoid_server or ''}/{refused}"
        return f"{name}/{self.country}" if self.country else name

    @classmethod
    def parse(cls, name: str) -> Self:
        owner, engine, priority, avoid, refused, *country = name.split("/")
        refused_by = tuple(int(server) for server in refused.split(",") if server)
        avoid_server = int(avoid) if avoid else None
        return cls(int(owner), engine, cast(Priority, priority), avoid_server, refused_by, *country)
