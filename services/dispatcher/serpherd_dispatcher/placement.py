"""Which server gets a task: smooth weighted round-robin among those with a free slot."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from serpherd.clock import after
from serpherd.rules.fleet import Fleet, Server, allowance, book, eligible
from serpherd.rules.lanes import Lane
from serpherd.rules.lifecycle import may_join
from serpherd.rules.task import Task

RECENT_DISPATCHES = 2000  # about how far back a server's actual share looks
SHOWS_IN_POOL_SECONDS = 5  # by then a lease's task is marked as running, or its dispatcher is dead


class Held(NamedTuple):
    """A row of the ledger."""

    id: str
    task_id: str
    task_seq: int
    identity: str
    granted_at: datetime


class Placement:
    """Hands out a fleet's free slots, and moves the fleet's counters on as it does."""

    def __init__(self, fleet: Fleet, resting: Collection[int], now: datetime) -> None:
        self._fleet = fleet
        self._now = now
        self._free = {s.id: 0 if s.id in resting else s.free for s in fleet.servers}
        self._taken: dict[int, int] = {}
        self._choices: dict[tuple[object, ...], list[tuple[int, int, Server]]] = {}

    @property
    def slots(self) -> int:
        return sum(self._free.values())

    def _choices_for(self, lane: Lane) -> list[tuple[int, int, Server]]:
        key = lane.engine, lane.avoid_server, lane.refused_by
        if key not in self._choices:
            self._choices[key] = [(s.id, s.weight, s) for s in eligible(lane, self._fleet.servers)]
        return self._choices[key]

    def is_hopeless(self, lane: Lane) -> bool:
        return bool(lane.refused_by) and not self._choices_for(lane)

    def is_scarce(self, engine: str) -> bool:
        """Whether the engine can lack room while others have some."""
        picky = (s.serves is not None and engine not in s.serves for s in self._fleet.servers)
        return engine in self._fleet.per_minute or any(picky)

    def room(self, lane: Lane) -> int:
        free = sum(self._free[server_id] for server_id, _, _ in self._choices_for(lane))
        return min(free, allowance(self._fleet, lane.engine, self._now))

    def take(self, lane: Lane) -> Server | None:
        """Each candidate gains its weight; the richest wins, and pays what all of them gained.

        Weights 5 and 2 give A B A A A B A, again and again.
        """
        if not allowance(self._fleet, lane.engine, self._now):
            return None
        credit, free = self._fleet.counters.credit, self._free
        winner, most, gained = None, 0, 0
        for server_id, weight, server in self._choices_for(lane):
            if free[server_id]:
                credit[server_id] = balance = credit.get(server_id, 0) + weight
                gained += weight
                if winner is None or balance > most:
                    winner, most = server, balance
        if winner:
            credit[winner.id] -= gained
            free[winner.id] -= 1
            self._taken[winner.id] = self._taken.get(winner.id, 0) + 1
            book(self._fleet, lane.engine, self._now)
        return winner

    def fleet_afterwards(self) -> Fleet:
        counters, taken = self._fleet.counters, self._taken
        recent = {each: counters.recent.get(each, 0) + taken.get(each, 0) for each in self._free}
        if sum(recent.values()) > max(RECENT_DISPATCHES, 50 * len(recent)):
            recent = {each: count // 2 for each, count in recent.items()}
        credit = {each: counters.credit.get(each, 0) for each in self._free}
        if sum(credit.values()):  # a server left with a balance, which would skew the next turns
            credit = {}
        servers = [
            replace(s, current_process=s.current_process + taken[s.id]) if s.id in taken else s
            for s in self._fleet.servers
        ]
        counters = replace(counters, credit=credit, recent=recent)
        return replace(self._fleet, servers=servers, counters=counters)


def is_spoken_for(task: Task, leases: Iterable[Held], now: datetime) -> bool:
    """Some dispatcher has just leased a slot to this very task, or to one it could share with."""
    lately = after(now, -SHOWS_IN_POOL_SECONDS)
    return any(
        lease.task_seq == task.seq
        if lease.task_id == task.id
        else not task.began_at and lease.granted_at > lately and may_join(task, lease.granted_at)
        for lease in leases
    )


class Grant(NamedTuple):
    lease_id: str
    task: Task
    server: Server


def place(
    placement: Placement,
    tasks: Sequence[Task],
    held: Iterable[Held],
    ids: Iterable[str],
    now: datetime,
) -> tuple[list[Grant], list[str]]:
    """Leases for as many tasks as fit, in order; and the ids of those that are spoken for."""
    by_identity: dict[str, list[Held]] = {}
    for lease in held:
        by_identity.setdefault(lease.identity, []).append(lease)
    grants, spoken_for = [], []
    for task, lease_id in zip(tasks, ids, strict=False):
        leases = by_identity.setdefault(task.request.identity, [])
        if leases and is_spoken_for(task, leases, now):
            spoken_for.append(task.id)
        elif server := placement.take(task.lane):
            grants.append(Grant(lease_id, task, server))
            leases.append(Held(lease_id, task.id, task.seq, task.request.identity, now))
    return grants, spoken_for
