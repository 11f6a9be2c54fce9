"""Which server gets a task: smooth weighted round-robin among those with a slot and a way out."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from serpherd_core.domain.fleet import Fleet, Server, allowance, book, eligible
from serpherd_core.domain.pacing.ways import PROXIES, SERVERS, Trip, Way, Ways, reach_of
from serpherd_core.domain.tasks.lanes import Lane
from serpherd_core.domain.times import after

LARGEST_ROUND = 250


class Holds(NamedTuple):
    """What one dispatcher knows of the servers beyond their rows."""

    resting: Collection[int] = ()  # to get no task
    on_trial: Collection[int] = ()  # down, but to get one


class Placement(NamedTuple):
    server: Server
    proxy_id: int | None


class ServerChoice:
    """Hands out a fleet's free slots, and moves the fleet's counters on as it does."""

    def __init__(self, fleet: Fleet, holds: Holds, now: datetime, ways: Ways | None = None) -> None:
        self._fleet, self._now, self.ways = fleet, now, ways or fleet.ways(now)
        self._servers = [_on_trial(s) if s.id in holds.on_trial else s for s in fleet.servers]
        self._free = {s.id: 0 if s.id in holds.resting else s.free for s in self._servers}
        self._on_trial = holds.on_trial
        self._has_set_aside = any(self.ways.knows(reach_of(each)) for each in self._free)
        self.taken: dict[int, int] = {}
        self._choices: dict[tuple[object, ...], list[Server]] = {}
        self._sound: dict[str, set[int]] = {}
        self._shut: dict[Trip, set[int]] = {}
        self._open: dict[Trip, tuple[dict[int, int], int, int]] = {}

    @property
    def slots(self) -> int:
        return sum(self._free.values())

    def is_refused_by_all(self, lane: Lane, patience: float) -> bool:
        """A server that has been down for less than `patience` seconds may only be restarting."""
        since = after(self._now, -patience)
        return bool(lane.refused_by) and not any(
            server.can_serve(lane.engine) and (server.down_since or self._now) > since
            for server in self._fleet.servers
            if server.id not in lane.refused_by
        )

    def is_scarce(self, engine: str) -> bool:
        """Whether the engine can lack room while others have some."""
        fleet = self._fleet
        is_limited = engine in fleet.per_minute or self.ways.is_paced(engine)
        return is_limited or not all(s.knows(engine) for s in fleet.servers)

    def is_blocked(self, engine: str) -> bool:
        """Whether the engine's latest tasks have all met captchas."""
        streak = max(self.ways.get(engine, group).streak for group in (PROXIES, SERVERS))
        tally = self._fleet.counters.tallies.get(engine)
        return streak > 2 and tally is not None and tally.latest > tally.answered_at

    def room(self, lane: Lane) -> int:
        """Call before any `take`. It reads the fleet once for each engine and country."""
        trip = Trip(lane.engine, lane.engine, lane.country)
        if trip not in self._open:
            willing, shut = self._choices_for(Lane(0, lane.engine, "normal")), self._shut_for(trip)
            free = {s.id: self._free[s.id] for s in willing if s.id not in shut}
            self._open[trip] = free, sum(free.values()), self._ready_ways(trip, free)
        free, total, ways = self._open[trip]
        barred = free.keys() & {*lane.refused_by, self._avoided(lane)}
        total -= sum(free[server_id] for server_id in barred)
        return min(total, ways, allowance(self._fleet, lane.engine, self._now))

    def take(self, lane: Lane, trip: Trip) -> Placement | None:
        """Each candidate gains its weight in credit. The richest wins, and pays all the gains.

        Weights 5 and 2 give A B A A A B A, again and again.
        """
        if not allowance(self._fleet, lane.engine, self._now):
            return None
        credit, free, shut = self._fleet.counters.credit, self._free, self._shut_for(trip)
        while able := [s for s in self._choices_for(lane) if free[s.id] and s.id not in shut]:
            winner = max(able, key=lambda s: credit.get(s.id, 0) + s.weight)
            if found := self.ways.find(winner.id, trip):
                for server in able:
                    credit[server.id] = credit.get(server.id, 0) + server.weight
                    credit[winner.id] = credit.get(winner.id, 0) - server.weight
                free[winner.id] -= 1
                self.taken[winner.id] = self.taken.get(winner.id, 0) + 1
                book(self._fleet, lane.engine, self._now)
                self.ways.book(found, trip)
                return Placement(winner, found.proxy_id)
            shut |= {s.id for s in able if not self.ways.find(s.id, trip)}
        return None

    def is_site_the_obstacle(self, lane: Lane, trip: Trip) -> bool:
        """After `take` has failed: whether a task for another site could have gone."""
        if trip.site == trip.engine or not allowance(self._fleet, lane.engine, self._now):
            return False
        other = trip._replace(site=trip.engine)
        return any(
            self._free[s.id] and self.ways.find(s.id, other) for s in self._choices_for(lane)
        )

    def _choices_for(self, lane: Lane) -> list[Server]:
        key = lane.engine, lane.avoid_server, lane.refused_by
        if key not in self._choices:
            lenient = lane._replace(avoid_server=self._avoided(lane))
            self._choices[key] = eligible(lenient, self._servers)
        return self._choices[key]

    def _avoided(self, lane: Lane) -> int | None:
        """A retry avoids its last server only if another is neither down nor resting."""
        if lane.avoid_server is None:
            return None
        if (engine := lane.engine) not in self._sound:
            willing = (s.id for s in self._choices_for(Lane(0, engine, "normal")))
            awake = {
                each for each in willing if not self.ways.get(engine, Way("server", each)).rests
            }
            self._sound[engine] = awake.difference(self._on_trial)
        sound = self._sound[engine]
        has_other = len(sound) > len(sound & {*lane.refused_by, lane.avoid_server})
        return lane.avoid_server if has_other else None

    def _is_free_of_paces(self, trip: Trip) -> bool:
        return not (self._has_set_aside or self.ways.knows(trip.site))

    def _shut_for(self, trip: Trip) -> set[int]:
        """The servers that have no way ready."""
        if (trip := trip._replace(avoid=None)) not in self._shut:
            asked = () if self._is_free_of_paces(trip) else filter(self._free.get, self._free)
            self._shut[trip] = {each for each in asked if not self.ways.find(each, trip)}
        return self._shut[trip]

    def _ready_ways(self, trip: Trip, free: dict[int, int]) -> int:
        """How many of these slots have a way ready, as far as a round needs to know."""
        if self._is_free_of_paces(trip):
            return sum(free.values())
        ways, count = self.ways.copy(), 0
        for server_id, slots in free.items():
            for _ in range(min(slots, LARGEST_ROUND - count)):
                if not (found := ways.find(server_id, trip)):
                    break
                ways.book(found, trip)
                count += 1
        return count


def _on_trial(server: Server) -> Server:
    slots = min(server.limit_process, server.current_process + 1)
    return replace(server, down_since=None, limit_process=slots) if server.needs_trial else server
