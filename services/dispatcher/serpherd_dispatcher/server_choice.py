"""Which server gets a task: smooth weighted round-robin among those with a free slot."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from serpherd_core.domain.fleet import Fleet, Server, allowance, book, eligible
from serpherd_core.domain.tasks.lanes import Lane
from serpherd_core.domain.tasks.lifecycle import may_join
from serpherd_core.domain.tasks.task import Task
from serpherd_core.domain.times import after

RECENT_DISPATCHES = 2000  # about how far back a server's actual share looks
SHOWS_IN_POOL_SECONDS = 5  # by then a lease's task is marked as running, or its dispatcher is dead


class LeaseRow(NamedTuple):
    """A row of the ledger."""

    id: str
    task_id: str
    task_seq: int
    identity: str
    granted_at: datetime
    server_id: int


class ServerChoice:
    """Hands out a fleet's free slots, and moves the fleet's counters on as it does."""

    def __init__(self, fleet: Fleet, resting: Collection[int], now: datetime) -> None:
        self._fleet = fleet
        self._now = now
        self._free = {s.id: 0 if s.id in resting else s.free for s in fleet.servers}
        self._taken: dict[int, int] = {}
        self._open: dict[str, tuple[dict[int, int], int]] = {}
        self._choices: dict[tuple[object, ...], list[tuple[int, int, Server]]] = {}

    @property
    def slots(self) -> int:
        return sum(self._free.values())

    def _choices_for(self, lane: Lane) -> list[tuple[int, int, Server]]:
        key = lane.engine, lane.avoid_server, lane.refused_by
        if key not in self._choices:
            self._choices[key] = [(s.id, s.weight, s) for s in eligible(lane, self._fleet.servers)]
        return self._choices[key]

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
        return engine in fleet.per_minute or not all(s.knows(engine) for s in fleet.servers)

    def room(self, lane: Lane) -> int:
        """Call before any `take`. Like `eligible`, but it reads the fleet once for each engine."""
        if lane.engine not in self._open:
            willing = self._choices_for(Lane(0, lane.engine, "normal"))
            free = {server_id: self._free[server_id] for server_id, _, _ in willing}
            self._open[lane.engine] = free, sum(free.values())
        free, total = self._open[lane.engine]
        barred = free.keys() & lane.refused_by
        if lane.avoid_server in free and len(free) > len(barred | {lane.avoid_server}):
            barred.add(lane.avoid_server)
        total -= sum(free[server_id] for server_id in barred)
        return min(total, allowance(self._fleet, lane.engine, self._now))

    def take(self, lane: Lane) -> Server | None:
        """Each candidate gains its weight in credit. The richest wins, and pays all the gains.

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
        if sum(credit.values()):  # a server with credit has left, which would skew the next turns
            credit = {}
        servers = [
            replace(s, current_process=s.current_process + taken[s.id]) if s.id in taken else s
            for s in self._fleet.servers
        ]
        counters = replace(counters, credit=credit, recent=recent)
        return replace(self._fleet, servers=servers, counters=counters)


def is_already_leased(task: Task, leases: Iterable[LeaseRow], now: datetime) -> bool:
    """Whether a dispatcher has just leased a slot to this task, or to one it could share with."""
    lately = after(now, -SHOWS_IN_POOL_SECONDS)
    return any(
        lease.task_seq == task.seq
        if lease.task_id == task.id
        else not task.began_at and lease.granted_at > lately and may_join(task, lease.granted_at)
        for lease in leases
    )


class LeaseRequest(NamedTuple):
    tasks: Sequence[Task] = ()
    lease_ids: Sequence[str] = ()  # one for each task
    resting: Collection[int] = ()  # servers that are to get none
    without_proxy: Collection[str] = ()  # engines that are to get none


class Grant(NamedTuple):
    lease_id: str
    task: Task
    server: Server

    def row(self, now: datetime) -> LeaseRow:
        about = self.task.id, self.task.seq, self.task.request.identity
        return LeaseRow(self.lease_id, *about, now, self.server.id)


class Allocation(NamedTuple):
    fleet: Fleet  # as it is afterwards
    grants: list[Grant]
    already_leased: list[str]


def with_slots_freed(fleet: Fleet, server_ids: Iterable[int | None]) -> Fleet:
    freed = Counter(server_ids)
    servers = [
        replace(s, current_process=max(0, s.current_process - freed[s.id])) if s.id in freed else s
        for s in fleet.servers
    ]
    return replace(fleet, servers=servers)


def allocate(
    fleet: Fleet, wanted: LeaseRequest, existing: Iterable[LeaseRow], now: datetime
) -> Allocation:
    """Leases for as many tasks as fit, in order."""
    choice = ServerChoice(fleet, wanted.resting, now)
    by_identity: dict[str, list[LeaseRow]] = {}
    for lease in existing:
        by_identity.setdefault(lease.identity, []).append(lease)
    grants, already_leased = [], []
    for task, lease_id in zip(wanted.tasks, wanted.lease_ids, strict=True):
        leases = by_identity.setdefault(task.request.identity, [])
        if leases and is_already_leased(task, leases, now):
            already_leased.append(task.id)
        elif server := choice.take(task.lane):
            grants.append(Grant(lease_id, task, server))
            leases.append(grants[-1].row(now))
    return Allocation(choice.fleet_afterwards(), grants, already_leased)
